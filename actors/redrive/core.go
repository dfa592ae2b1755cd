package redrive

import (
	"time"

	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	stepsPerSecond  = 20
	maxStepMessages = 1024
	maxStepBytes    = 1 << 20
	retryAfter      = time.Second
)

// order replaces a topic's redrive.
type order struct {
	topic       *state.Topic
	rate, limit int64
	done        chan error
}

func (o *order) Fail(err error) {
	select {
	case o.done <- err:
	default: // a restart may bring a second outcome
	}
}

// core has one append in flight at a time, so each step starts from a table that holds all earlier ones.
// Admission bounds the orders that wait. A restart fails them, and loses nothing else.
type core struct {
	*Service
	ctx    *decider.Context
	orders []*order
	dueAt  map[uint32]time.Time // when a topic's next step may be taken
	busy   bool
	over   bool
}

func newCore(s *Service, ctx *decider.Context) *core {
	return &core{Service: s, ctx: ctx, dueAt: map[uint32]time.Time{}}
}

func (c *core) Receive(message any) {
	if o, ok := message.(*order); ok {
		c.orders = append(c.orders, o)
	}
	c.work()
}

func (c *core) Abandon(err error) {
	for _, o := range c.orders {
		o.Fail(err)
	}
	c.orders, c.over = nil, true
}

func (c *core) work() {
	for !c.busy && len(c.orders) > 0 {
		o := c.orders[0]
		c.orders = c.orders[1:]
		if job, err := c.plan(o); err != nil {
			o.Fail(err)
		} else {
			c.append(state.AppendRedrive(nil, job), o.Fail)
		}
	}
	for !c.busy {
		topicID, at, running := c.mostDue()
		if !running {
			return
		}
		if time.Now().Before(at) {
			c.ctx.Self.WakeBy(at)
			return
		}
		c.advance(topicID)
	}
}

func (c *core) append(entries []byte, done func(error)) {
	c.busy = true
	c.ctx.Append(entries, func(err error) {
		if done(err); err == nil && !c.over {
			c.busy = false
			c.work()
		}
	})
}

func (c *core) plan(o *order) (state.Redrive, error) {
	job, room := c.ctx.Store.Redrives.Of(o.topic.ID, o.topic.Queues()), o.limit
	if o.limit > 0 {
		job.Rate, job.Sent = o.rate, 0
	}
	for id := range job.Queues {
		queue, err := c.ctx.Store.Queue(o.topic.ID, int32(id))
		if err != nil {
			return job, err
		}
		next := max(job.Queues[id].Next, queue.Min)
		count := min(max(queue.Next-next, 0), room)
		job.Queues[id], room = state.RedriveQueue{Next: next, End: next + count}, room-count
	}
	c.problems.Delete(o.topic.ID)
	delete(c.dueAt, o.topic.ID)
	return job, nil
}

func (c *core) mostDue() (topicID uint32, at time.Time, running bool) {
	for _, id := range c.ctx.Store.Redrives.Running() {
		if !running || c.dueAt[id].Before(at) {
			topicID, at, running = id, c.dueAt[id], true
		}
	}
	return topicID, at, running
}

// advance takes a step. A message that cannot be sent holds the redrive up, and is never passed over.
func (c *core) advance(topicID uint32) {
	job, now := c.ctx.Store.Redrives.Of(topicID, 0), time.Now()
	sent, left := job.Sent, job.Left()
	entries, err := c.step(&job)
	if err == nil {
		c.problems.Delete(topicID)
		c.dueAt[topicID] = now.Add(time.Duration(job.Sent-sent) * time.Second / time.Duration(max(job.Rate, 1)))
	} else {
		if before, _ := c.problems.Swap(topicID, err.Error()); before == nil {
			c.broker.Log.Warn().Err(c.broker.ReadFailed(err)).Msg("a redrive is held up")
		}
		c.dueAt[topicID] = now.Add(retryAfter)
	}
	if job.Left() < left {
		c.append(state.AppendRedrive(entries, job), func(error) {})
	}
}

// step moves a job on by the entries that it returns, even with an error.
func (c *core) step(job *state.Redrive) (entries []byte, err error) {
	store := c.ctx.Store.Store
	topic := store.Topics.WithID(job.TopicID)
	if topic == nil {
		return nil, nil
	}
	// A decider's appends may use the disk's reserve, which is not for messages.
	if err := store.CheckRoom(); err != nil {
		return nil, err
	}
	group, _ := groupOf(topic)
	routes := routes{broker: c.broker, store: store, group: group, byOrigin: map[string]*route{}}
	quota, read := min(max(job.Rate/stepsPerSecond, 1), maxStepMessages), 0
	send := func(m record.Record) error {
		read += len(m)
		if group != Transactions {
			to, err := routes.of(m)
			if err != nil {
				return err
			}
			entries = to.appendCopy(entries, m, c.broker.Addr)
		} else if id := m.PreparedPosition(); isAbandoned(store, id) {
			entries = state.AppendTransactions(entries, entry.TransactionsResumed, []int64{id})
		} else {
			return nil
		}
		job.Sent, quota = job.Sent+1, quota-1
		return nil
	}
	for id := range job.Queues {
		q := &job.Queues[id]
		queue, err := store.Queue(topic.ID, int32(id))
		if err == nil {
			q.Next, err = walk(&queue, q.Next, q.End, func() bool { return quota > 0 && read < maxStepBytes }, send)
		}
		if err != nil {
			return entries, err
		}
	}
	return entries, nil
}
