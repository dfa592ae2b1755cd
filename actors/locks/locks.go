// Package locks gives each queue that a group consumes in order to one of its members at a time.
//
// A client hears that it owns a queue only once the log says so. Renewals are not logged.
package locks

import (
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const sweepEvery = Lease / 30

// Claim is a client's request for queues, or to be rid of them.
type Claim struct {
	Group    string                  `json:"consumerGroup"`
	ClientID string                  `json:"clientId"`
	Queues   []remoting.MessageQueue `json:"mqSet"`
}

func (c *Claim) check() error {
	if c.ClientID == "" || len(c.ClientID) > frontend.MaxClientID {
		return remoting.Errorf(remoting.InvalidParameter, "a clientId has 1 to %d bytes, not %d", frontend.MaxClientID, len(c.ClientID))
	}
	return remoting.CheckGroupName(c.Group)
}

// Locks is a broker's queue locks. Its calls do not block, and take effect in the order made.
type Locks struct{ actor *supervise.Ref }

// Start starts the actor that decides who owns what.
func Start(b *broker.Broker) *Locks {
	return &Locks{decider.Spawn(b.Tree, b.Journal, "locks", 0, func(ctx *decider.Context) decider.Core {
		return &core{ctx: ctx, rebalance: b.Members.Rebalance, leases: resumeLeases(ctx.Store.Locks.All(), time.Now())}
	})}
}

// Stop stops the actor.
func (l *Locks) Stop() { l.actor.Stop() }

// Lock takes or renews those of the queues that exist and have no other owner, and calls done with them.
func (l *Locks) Lock(claim Claim, done func(held []remoting.MessageQueue, err error)) {
	l.submit(&request{Claim: claim, done: done})
}

// Unlock frees those of the queues that the client owns.
func (l *Locks) Unlock(claim Claim, done func(error)) {
	l.submit(&request{Claim: claim, unlock: true, done: func(_ []remoting.MessageQueue, err error) { done(err) }})
}

func (l *Locks) submit(r *request) {
	if err := r.check(); err != nil {
		r.Fail(err)
		return
	}
	l.actor.Send(r)
}

type request struct {
	Claim
	unlock bool
	done   func([]remoting.MessageQueue, error)
}

func (r *request) Fail(err error) { r.done(nil, err) }

// core's work is bounded by admission and [MaxLocks]. A restart loses only how long each lease has run.
type core struct {
	ctx       *decider.Context
	rebalance func(group string)
	leases    leases
}

func (c *core) Receive(message any) {
	now := time.Now()
	switch m := message.(type) {
	case *request:
		if m.unlock {
			c.unlock(m)
		} else {
			c.lock(m, now)
		}
	case supervise.Wake:
		for _, ended := range c.leases.expire(now) {
			c.log(ended, func(error) {})
		}
	}
	if len(c.leases) > 0 {
		c.ctx.Self.WakeBy(now.Add(sweepEvery))
	}
}

func (c *core) Abandon(error) {}

func (c *core) resolve(named remoting.MessageQueue) (queue state.QueueRef, exists bool) {
	topic := c.ctx.Store.Topics.Named(named.Topic)
	if topic == nil {
		return queue, false
	}
	return state.QueueRef{TopicID: topic.ID, QueueID: named.QueueID}, named.QueueID >= 0 && named.QueueID < topic.Queues()
}

func (c *core) lock(r *request, now time.Time) {
	held := []remoting.MessageQueue{}
	var changed []state.QueueRef
	var unlogged []*lease
	var overLimit bool
	for _, named := range r.Queues {
		queue, exists := c.resolve(named)
		if !exists {
			continue
		}
		key := lockKey{r.Group, queue}
		granted := c.leases.take(key, r.ClientID, now)
		if granted == nil {
			overLimit = overLimit || c.leases[key] == nil
			continue
		}
		held = append(held, named)
		// Deleting the group takes its owners out of the table.
		if !granted.logged || c.ctx.Store.Locks.Owner(r.Group, queue) != r.ClientID {
			changed, unlogged = append(changed, queue), append(unlogged, granted)
		}
	}
	if overLimit && len(held) == 0 { // an error would cost the client the locks that it has
		r.Fail(remoting.Errorf(remoting.SystemError, "that would pass the limit of %d queue locks", MaxLocks))
		return
	}
	if len(changed) == 0 {
		r.done(held, nil)
		return
	}
	c.ctx.Append(state.AppendLocks(nil, r.Group, r.ClientID, changed), func(err error) {
		if err != nil {
			r.Fail(err)
			return
		}
		for _, granted := range unlogged {
			granted.logged = true
		}
		r.done(held, nil)
	})
}

func (c *core) unlock(r *request) {
	freed := &release{group: r.Group, owner: r.ClientID}
	for _, named := range r.Queues {
		queue, _ := c.resolve(named) // a topic may have shrunk
		c.leases.free(freed, queue)
	}
	if len(freed.queues) == 0 {
		r.done(nil, nil)
		return
	}
	c.log(freed, r.Fail)
}

// log also wakes the members that were refused, who would otherwise ask again only after 20 s.
func (c *core) log(r *release, done func(error)) {
	c.ctx.Append(state.AppendUnlocks(nil, r.group, r.owner, r.queues), done)
	if r.wanted {
		c.rebalance(r.group)
	}
}
