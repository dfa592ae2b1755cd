package netio

import "github.com/apogee-mq/apogee/messages/remoting"

// Handler serves the connections of a [Server].
type Handler interface {
	// Open is called on an event loop for each new connection.
	Open(*Conn) Session
}

// Session serves one connection. Its methods run on the connection's event loop, one at a time, and must not block.
type Session interface {
	// Serve takes an admitted request, whose bytes last only until it returns.
	// The call must be finished exactly once, now or later, from any goroutine.
	Serve(call Call, request *remoting.Frame)
	// EndRead follows the requests of one read, so that they can go on as one batch.
	EndRead()
	// Close is the last call.
	Close()
}
