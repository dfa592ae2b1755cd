package grpcio

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// listener admits connections, and sums what they hold unread.
type listener struct {
	net.Listener
	cfg    Config
	unread atomic.Int64

	mu    sync.Mutex
	conns map[*Conn]bool
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := newConn(l, socket)
		if err := l.enter(c); err != nil {
			c.CloseFor(err)
			continue
		}
		return c, nil
	}
}

func (l *listener) enter(c *Conn) error {
	if _, encrypted := c.Conn.(*tls.Conn); l.cfg.TLS.Required && !encrypted {
		return &remoting.Error{Status: remoting.NoPermission, Remark: netio.RemarkTLSRequired}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) >= l.cfg.MaxConnections {
		return remoting.Errorf(remoting.ServiceNotAvailable, "the gRPC port has reached maxConnections, which is %d", l.cfg.MaxConnections)
	}
	l.conns[c] = true
	return nil
}

func (l *listener) leave(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, c)
}

// evict closes the connection that holds the most, since gRPC cannot be told to stop reading one.
func (l *listener) evict() {
	var worst *Conn
	var most int64
	l.mu.Lock()
	for c := range l.conns {
		if unread := c.held(); unread > most {
			worst, most = c, unread
		}
	}
	l.mu.Unlock()
	if worst != nil {
		worst.CloseFor(remoting.Errorf(remoting.ServiceNotAvailable,
			"unfinished requests take more than the %d bytes that maxInFlightBytes allows them, and this connection had the most", l.cfg.MaxUnreadBytes))
	}
}
