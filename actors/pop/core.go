package pop

import (
	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/varint"
)

const maxAppendBytes = 256 << 10

// core owns the requests that wait, which admission bounds. A restart fails them, and clients ask again.
//
// It remembers no decisions: the table checks each as it applies it, and the answer is read from the table afterwards.
type core struct {
	*decider.Context
	broker    *broker.Broker
	lines     map[lineKey]*line
	stirred   []*line // those with a lobby that is worth a look
	abandoned error

	entries []byte
	pending []decision
	scratch varint.Writer
	ending  bool // an endOfTurn is in the mailbox
}

// decision is a request whose entries are on their way to the log.
type decision interface {
	applied(*core)
	Fail(error)
}

// endOfTurn comes after all that was in the mailbox, so that those requests share a round and an append.
type endOfTurn struct{}

type census struct {
	key     lineKey
	queueID int32
	count   int
	done    chan error
}

func (c *census) Fail(err error) { c.done <- err }

// halt comes before the decider stops. From then on rounds fail on their own goroutines, and must find the core at rest.
type halt chan struct{}

func (h halt) Fail(error) { close(h) }

func (c *core) Receive(message any) {
	if c.abandoned != nil {
		if request, ok := message.(supervise.Failer); ok {
			request.Fail(c.abandoned)
		}
		return
	}
	switch m := message.(type) {
	case halt:
		c.Abandon(supervise.ErrStopped)
		close(m)
		return
	case *Ack:
		c.ack(m)
	case *Extension:
		c.extend(m)
	case *waiter:
		c.enter(m)
	case *round:
		c.decide(m)
	case overdue:
		if !m.claimed && !m.answered {
			c.leave(m.waiter, Result{})
		}
	case nudge:
		c.nudged(m)
	case liteNews:
		c.stirReaders(m)
	case *census:
		for _, lobby := range c.lobbies(m.key, source{queueID: m.queueID}) {
			m.count += lobby.waiters.Len()
		}
		m.done <- nil
	case supervise.Wake:
		c.eachLobby(c.stir)
	case endOfTurn:
		c.ending = false
		c.flush()
		c.startRounds()
	}
	if !c.ending && len(c.pending)+len(c.stirred) > 0 {
		c.ending = true
		c.Self.Send(endOfTurn{})
	}
}

// await has a decision answered once the entries so far are applied.
func (c *core) await(d decision) {
	if c.pending = append(c.pending, d); len(c.entries) >= maxAppendBytes {
		c.flush()
	}
}

func (c *core) flush() {
	entries, decisions := c.entries, c.pending
	if len(decisions) == 0 {
		return
	}
	c.entries, c.pending = make([]byte, 0, len(entries)), make([]decision, 0, len(decisions))
	c.Append(entries, func(err error) {
		for _, d := range decisions {
			if err != nil {
				d.Fail(err)
			} else {
				d.applied(c)
			}
		}
		if c.abandoned == nil {
			c.startRounds()
		}
	})
}

func (c *core) Abandon(err error) {
	if c.abandoned != nil {
		return
	}
	c.abandoned = err
	for _, d := range c.pending {
		d.Fail(err)
	}
	c.eachLobby(func(l *lobby) {
		l.stopAlarm()
		for e := l.waiters.Front(); e != nil; e = e.Next() {
			if w := e.Value.(*waiter); !w.claimed { // a round answers for the others
				w.Fail(err)
			}
		}
	})
}
