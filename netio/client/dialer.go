package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
)

// Dialer is how connections are protected. The zero value is anonymous, in plain text.
type Dialer struct {
	Credentials auth.Credentials
	TLS         *tls.Config
	// Via, if it is set, makes the sockets, with or without TLS.
	Via  func(ctx context.Context, addr string) (net.Conn, error)
	From netip.Addr // connections leave from it, unless it is unspecified
}

// Dial connects to a host:port, anonymously and in plain text.
func Dial(ctx context.Context, addr string) (*Conn, error) { return Dialer{}.Dial(ctx, addr) }

// Dial connects to a host:port, and signs every request.
func (d Dialer) Dial(ctx context.Context, addr string) (*Conn, error) {
	socket, err := d.Socket(ctx, addr)
	if err != nil {
		return nil, err
	}
	return NewConn(socket, d.Credentials), nil
}

// Socket connects for a caller that writes and signs its own frames.
func (d Dialer) Socket(ctx context.Context, addr string) (net.Conn, error) {
	if d.Via != nil {
		return d.Via(ctx, addr)
	}
	var plain net.Dialer
	if d.From.IsValid() && !d.From.IsUnspecified() {
		plain.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(d.From, 0))
	}
	if d.TLS == nil {
		return plain.DialContext(ctx, "tcp", addr)
	}
	socket, err := (&tls.Dialer{NetDialer: &plain, Config: d.TLS}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s with TLS: %w", addr, err)
	}
	return socket, nil
}
