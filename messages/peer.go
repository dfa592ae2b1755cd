package messages

import (
	"context"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Peer is a client's connection, as the broker's actors see it.
type Peer interface {
	ID() uint64
	RemoteAddr() netip.AddrPort
	Closed() bool
	// Notify sends a one-way request without blocking.
	Notify(remoting.Command)
	// Request waits for the client's response.
	Request(context.Context, remoting.Command) (*remoting.Frame, error)
}
