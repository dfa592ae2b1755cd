package netio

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

// PortOf is the port that a listener got.
func PortOf(listener *net.TCPListener) uint16 { return addrPortOf(listener.Addr()).Port() }

// TryBind fails as [Bind] would, and leaves the port free.
func TryBind(addr netip.AddrPort) error {
	listener, err := Bind(addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// FreePair finds a port that is free for now, as is the one a distance below it.
func FreePair(addr netip.Addr, distance uint16) (int, error) {
	var err error
	for range 100 {
		var upper *net.TCPListener
		if upper, err = Bind(netip.AddrPortFrom(addr, 0)); err != nil {
			break
		}
		port := PortOf(upper)
		if err = errors.Join(TryBind(netip.AddrPortFrom(addr, port-distance)), upper.Close()); err == nil {
			return int(port), nil
		}
	}
	return 0, fmt.Errorf("finding a free pair of ports: %w", err)
}
