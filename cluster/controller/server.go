package controller

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/replication"
)

const (
	maxStrangers = 128 // connections that have yet to prove the secret
	idleTimeout  = time.Minute
)

// strangers bounds the connections that are in their handshake. The oldest gives way, so idle ones keep no peer out.
type strangers struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (s *strangers) add(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns = append(s.conns, conn); len(s.conns) > maxStrangers {
		_ = s.conns[0].Close()
		s.conns = slices.Delete(s.conns, 0, 1)
	}
}

func (s *strangers) remove(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(other net.Conn) bool { return other == conn })
}

func (m *Member) accept() {
	var waiting strangers
	for m.ctx.Err() == nil {
		conn, err := m.listener.Accept()
		if err != nil {
			sleep(m.ctx, ReportInterval) // out of descriptors, or closing
			continue
		}
		waiting.add(conn)
		m.workers.Go(func() {
			_ = within(m.ctx, conn, func() error { // an error ends only this connection
				err := replication.Authenticate(conn, replication.Listener, purpose, m.cfg.Secret)
				waiting.remove(conn)
				if err != nil {
					m.faults.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("a connection to the controller's port was refused")
					return err
				}
				return m.serve(conn)
			})
		})
	}
}

var errOtherMember = errors.New("the member that had this address is gone, and its successor has a new store")

// serve returns nil only if Raft has taken the connection.
func (m *Member) serve(conn net.Conn) error {
	for {
		var question request
		_ = conn.SetDeadline(time.Now().Add(idleTimeout)) // the read fails too
		if err := read(conn, &question); err != nil {
			return err
		}
		if question.Raft == "" {
			if err := write(conn, respond(m.answer(question))); err != nil {
				return err
			}
			continue
		}
		// An empty store must not vote or acknowledge in the name of the one before it.
		if question.Raft != string(m.id) {
			return errors.Join(errOtherMember, write(conn, respond(nil, errOtherMember)))
		}
		if err := errors.Join(write(conn, response{}), conn.SetDeadline(time.Time{})); err != nil {
			return err
		}
		return m.stream.deliver(conn)
	}
}

func (m *Member) answer(question request) (any, error) {
	switch {
	case question.Report != nil:
		return m.hear(*question.Report), nil
	case question.Hello != nil:
		return m.greet(*question.Hello), nil
	case question.Status:
		return m.status(), nil
	case question.Propose != nil:
		return m.propose(*question.Propose)
	case question.Transfer != nil:
		return m.transfer(*question.Transfer)
	case question.Remove != "":
		return struct{}{}, m.remove(question.Remove)
	}
	return nil, errors.New("the request is of a kind that this version does not know")
}

func respond(body any, err error) (answer response) {
	if err == nil {
		answer.Body, err = json.Marshal(body)
	}
	if err != nil {
		answer.Error, answer.NotLeader = err.Error(), errors.Is(err, ErrNotLeader)
	}
	return answer
}

func sleep(ctx context.Context, pause time.Duration) (awake bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
