package netio

// Disconnect closes every connection and goes on listening, so that clients ask afresh where to go.
func (s *Server) Disconnect() {
	var conns []*Conn
	s.eachConn(func(c *Conn) { conns = append(conns, c) })
	for _, c := range conns {
		c.Close()
	}
}
