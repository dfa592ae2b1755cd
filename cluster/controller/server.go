package controller

import (
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/apogee-mq/apogee/cluster/replication"
)

const (
	maxStrangers = 128 // connections that have yet to prove the secret
	idleTimeout  = time.Minute
)

func (m *Member) accept() {
	replication.Accept(m.ctx, m.listener, maxStrangers, &m.workers, func(conn net.Conn, known func()) {
		_ = within(m.ctx, conn, func() error { // an error ends only this connection
			if err := replication.Authenticate(conn, replication.Listener, purpose, m.cfg.Secret); err != nil {
				m.faults.Warn().Err(err).Stringer("from", conn.RemoteAddr()).Msg("a connection to the controller's port was refused")
				return err
			}
			known()
			return m.serve(conn)
		})
	})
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
