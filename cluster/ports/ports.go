// Package ports opens the ports that clients and peers dial.
package ports

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// Bind opens a port, with an error that names it.
func Bind(addr netip.AddrPort) (*net.TCPListener, error) {
	network := "tcp"
	if addr.Addr().Is4() {
		network = "tcp4" // or 0.0.0.0 would take IPv6 too
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(addr))
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("listening on %s: %w", addr, failure.Err)
	}
	return listener, err
}

// Of is the port that a listener got.
func Of(listener *net.TCPListener) uint16 { return listener.Addr().(*net.TCPAddr).AddrPort().Port() }

// TryBind fails as [Bind] would, and leaves the port free.
func TryBind(addr netip.AddrPort) error {
	listener, err := Bind(addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// BindPair opens a port and the one a distance below it. For port 0 it looks for a pair that is free.
func BindPair(addr netip.AddrPort, distance uint16) (upper, lower *net.TCPListener, err error) {
	for range 100 {
		if upper, err = Bind(addr); err != nil {
			break
		}
		if lower, err = Bind(netip.AddrPortFrom(addr.Addr(), Of(upper)-distance)); err == nil {
			return upper, lower, nil
		}
		if _ = upper.Close(); addr.Port() != 0 {
			break
		}
	}
	return nil, nil, err
}
