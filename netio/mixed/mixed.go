// Package mixed lets TLS and plain text share the port of a server that takes a [net.Listener].
package mixed

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

const (
	handshakeRecord = 0x16
	// firstByteTimeout ends a connection that says nothing.
	firstByteTimeout = 10 * time.Second
	acceptPause      = 20 * time.Millisecond
)

// Listen yields a [*tls.Conn] for a client that begins a handshake, and any other as it is, once it has sent a byte.
// Without a config it is inner itself.
func Listen(inner net.Listener, config *tls.Config) net.Listener {
	if config == nil {
		return inner
	}
	l := &listener{Listener: inner, config: config, sorted: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	go l.accept()
	return l
}

type listener struct {
	net.Listener
	config *tls.Config
	sorted chan net.Conn
	open   context.Context
	close  func()
}

func (l *listener) accept() {
	for {
		switch conn, err := l.Listener.Accept(); {
		case err == nil:
			go l.sort(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors
			time.Sleep(acceptPause)
		}
	}
}

func (l *listener) sort(conn net.Conn) {
	waiting, cancel := context.WithTimeout(l.open, firstByteTimeout)
	defer cancel()
	keep := context.AfterFunc(waiting, func() { _ = conn.Close() })
	peeked := peekedConn{conn, bufio.NewReaderSize(conn, 1)}
	first, err := peeked.reader.Peek(1)
	if err != nil || !keep() {
		return
	}
	var sorted net.Conn = peeked
	if first[0] == handshakeRecord {
		sorted = tls.Server(peeked, l.config)
	}
	select {
	case l.sorted <- sorted:
	case <-l.open.Done():
		_ = conn.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.sorted:
		return conn, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return l.Listener.Close()
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }
