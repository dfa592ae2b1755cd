package netio

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	// acceptors per listener: each waits for a loop to take its socket, and a busy loop would pace a single one.
	acceptors   = 8
	acceptPause = 20 * time.Millisecond

	// maxTurnedAway is how many connections over the limit may stay for one request, to be told the cause.
	maxTurnedAway = 64
)

func addrPortOf(addr net.Addr) netip.AddrPort {
	tcp := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}

// accept hands sockets to the event loops. gnet's own acceptor would stop them all when descriptors run out.
func (s *Server) accept(listener *net.TCPListener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			err = s.enroll(socket)
		}
		if err != nil {
			s.faults.Warn().Err(err).Msg("a connection could not be accepted")
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server) enroll(socket net.Conn) error {
	c := s.newConn(addrPortOf(socket.RemoteAddr()))
	// gnet would put these strings, which package net shares, in its buffer pool.
	socket.LocalAddr().(*net.TCPAddr).Zone, socket.RemoteAddr().(*net.TCPAddr).Zone = "", ""
	_, err := s.loops.EnrollContext(socket, c)
	return err
}

func (s *Server) newConn(remote netip.AddrPort) *Conn {
	now := s.now()
	ctx, cancel := context.WithCancel(context.Background())
	return &Conn{server: s, id: s.lastID.Add(1), remote: remote, ctx: ctx, cancel: cancel, attended: true, activeAt: now, readAt: now}
}

// Connect opens a connection that never leaves this process, and so needs no TLS.
func (s *Server) Connect() (net.Conn, error) {
	return s.connectWithin(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0), true, nil)
}

// ConnectFor is [Server.Connect] on behalf of a client of another port. It has that client's address and the user that
// it has proved there, and is not [Conn.Own].
func (s *Server) ConnectFor(client netip.AddrPort, proved *auth.Account) (net.Conn, error) {
	return s.connectWithin(client, false, proved)
}

func (s *Server) connectWithin(from netip.AddrPort, own bool, proved *auth.Account) (net.Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, fmt.Errorf("connecting within the process: %w", err)
	}
	near, nearErr := connOf(pair[0])
	far, farErr := connOf(pair[1])
	if err = errors.Join(nearErr, farErr); err == nil {
		err = s.enrollWithin(far, from, own, proved)
	}
	if err == nil {
		return near, nil
	}
	for _, end := range []net.Conn{near, far} {
		if end != nil {
			_ = end.Close()
		}
	}
	return nil, fmt.Errorf("connecting within the process: %w", err)
}

func connOf(descriptor int) (net.Conn, error) {
	file := os.NewFile(uintptr(descriptor), "")
	defer file.Close()
	return net.FileConn(file)
}

func (s *Server) enrollWithin(socket net.Conn, from netip.AddrPort, own bool, proved *auth.Account) error {
	s.running.RLock()
	defer s.running.RUnlock()
	if s.stopped {
		return net.ErrClosed
	}
	c := s.newConn(from)
	c.own, c.transport = own, plainText
	c.SignedBy.Store(proved)
	_, err := s.loops.EnrollContext(socket, c)
	return err
}

// enter lists a new connection, and tells whether it is to be served.
func (s *Server) enter(c *Conn) bool {
	if limit, short := descriptorsShort(c.socket.Fd()); short {
		c.closeFor(fmt.Sprintf("the process is near its limit of %d open files (ulimit -n)", limit))
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.served < s.cfg.MaxConnections {
		s.served++
		s.conns[c] = true
		return true
	}
	c.ledger.refusal = remoting.Errorf(remoting.ServiceNotAvailable, "the server has reached maxConnections, which is %d", s.cfg.MaxConnections)
	s.faults.Warn().Stringer("client", c.remote).Err(c.ledger.refusal).Msg("refusing a connection")
	if len(s.conns)-s.served >= maxTurnedAway {
		c.Close()
		return false
	}
	c.patience = ShortPatience
	s.conns[c] = false
	return false
}

func (s *Server) leave(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns[c] {
		s.served--
	}
	delete(s.conns, c)
}

// descriptorsShort relies on the kernel giving out the lowest free descriptor.
func descriptorsShort(newest int) (limit uint64, short bool) {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil {
		return 0, false
	}
	return files.Cur, uint64(newest) >= files.Cur-min(SpareDescriptors, files.Cur/4)
}
