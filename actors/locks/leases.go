package locks

import (
	"time"

	"github.com/apogee-mq/apogee/storage/state"
)

// Lease is how long a lock lasts unless it is renewed. Clients renew every 20 s and trust a lock for 30 s.
const Lease = time.Minute

// MaxLocks bounds the locks of all groups together.
const MaxLocks = 1 << 20

type lockKey struct {
	group string
	queue state.QueueRef
}

type lease struct {
	owner  string
	until  time.Time
	logged bool // the log has caught up with this owner, who may therefore be told
	wanted bool // another client has been refused
}

// leases is who owns each queue, counting the changes that are on their way to the log.
type leases map[lockKey]*lease

// resumeLeases gives every logged owner a full lease: it may have renewed a moment before the restart.
func resumeLeases(logged map[string]map[state.QueueRef]string, now time.Time) leases {
	l := leases{}
	for group, owners := range logged {
		for queue, owner := range owners {
			l[lockKey{group, queue}] = &lease{owner: owner, until: now.Add(Lease), logged: true}
		}
	}
	return l
}

// take grants or renews a lease, or returns nil.
func (l leases) take(key lockKey, client string, now time.Time) *lease {
	held := l[key]
	switch {
	case held != nil && held.owner == client:
	case held != nil && now.Before(held.until):
		held.wanted = true
		return nil
	case held == nil && len(l) >= MaxLocks:
		return nil
	default:
		held = &lease{owner: client}
		l[key] = held
	}
	held.until = now.Add(Lease)
	return held
}

// release is a change of a client's locks within its group.
type release struct {
	group, owner string
	queues       []state.QueueRef
	wanted       bool
}

// free ends a lease, if it is the releasing client's.
func (l leases) free(r *release, queue state.QueueRef) {
	key := lockKey{r.group, queue}
	if held := l[key]; held != nil && held.owner == r.owner {
		delete(l, key)
		r.queues, r.wanted = append(r.queues, queue), r.wanted || held.wanted
	}
}

// expire ends the leases that have run out.
func (l leases) expire(now time.Time) (ended []*release) {
	byClient := map[[2]string]*release{}
	for key, held := range l {
		if now.Before(held.until) {
			continue
		}
		client := [2]string{key.group, held.owner}
		if byClient[client] == nil {
			byClient[client] = &release{group: key.group, owner: held.owner}
			ended = append(ended, byClient[client])
		}
		l.free(byClient[client], key.queue)
	}
	return ended
}
