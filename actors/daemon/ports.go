package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// vipDistance is how far below the broker's port RocketMQ's "VIP channel" dials.
const vipDistance = 2

// brokerPorts returns the broker's port and its VIP port. For port 0 it looks for a free pair, since the
// port goes into every message id and so must be known before the first request.
func brokerPorts(addr netip.Addr, port int) ([]int, error) {
	if port != 0 {
		return []int{port, port - vipDistance}, nil
	}
	var err error
	for range 100 {
		var first, second *net.TCPListener
		if first, err = probe(addr, 0); err != nil {
			break
		}
		port = first.Addr().(*net.TCPAddr).Port
		if second, err = probe(addr, port-vipDistance); err == nil {
			return []int{port, port - vipDistance}, errors.Join(first.Close(), second.Close())
		}
		err = errors.Join(err, first.Close())
	}
	return nil, fmt.Errorf("finding a free pair of ports: %w", err)
}

func probe(addr netip.Addr, port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(port))))
}
