//go:build linux

package main

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
)

// network is a proxy in front of every port of every node. A node listens on a hidden address, from which its own
// connections leave too, and tells the others and the clients to dial a public one. A link that is cut carries nothing,
// not even a hang-up, and delivers it all late when it heals.
type network struct {
	ctx     context.Context
	stop    func()
	workers sync.WaitGroup

	mu  sync.Mutex
	cut map[[2]netip.Addr]bool // by hidden addresses
}

func newNetwork() *network {
	n := &network{cut: map[[2]netip.Addr]bool{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n
}

func (n *network) close() {
	n.stop()
	n.workers.Wait()
}

func (n *network) sever(a, b netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[[2]netip.Addr{a, b}], n.cut[[2]netip.Addr{b, a}] = true, true
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
}

func (n *network) awaitLink(link [2]netip.Addr) {
	for {
		n.mu.Lock()
		cut := n.cut[link]
		n.mu.Unlock()
		if !cut || !wait.For(n.ctx, 10*time.Millisecond) {
			return
		}
	}
}

func (n *network) proxy(public, hidden netip.AddrPort) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(public))
	if err != nil {
		return err
	}
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	n.workers.Go(func() {
		for n.ctx.Err() == nil {
			if conn, err := listener.AcceptTCP(); err == nil {
				n.workers.Go(func() { n.carry(conn, hidden) })
			}
		}
	})
	return nil
}

func (n *network) carry(from *net.TCPConn, hidden netip.AddrPort) {
	defer from.Close()
	link := [2]netip.Addr{from.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), hidden.Addr()}
	n.awaitLink(link)
	to, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(hidden))
	if err != nil {
		return
	}
	hangUp := func() { _, _ = from.Close(), to.Close() }
	defer context.AfterFunc(n.ctx, hangUp)()
	pipe := func(source, sink net.Conn) {
		defer hangUp()
		for buffer := make([]byte, 32<<10); ; {
			size, err := source.Read(buffer)
			n.awaitLink(link)
			if _, failed := sink.Write(buffer[:size]); err != nil || failed != nil {
				return
			}
		}
	}
	n.workers.Go(func() { pipe(to, from) })
	pipe(from, to)
}
