package catalog

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Listing is a table in order of name. Its items are shared, and must not be changed.
type Listing[T any] struct {
	Items   []T
	Version remoting.DataVersion // differs after any change, and after a restart
}

// sorted keeps a listing until its table changes, so that reading it in pages sorts it once.
type sorted[T any] struct {
	changes atomic.Int64
	mu      sync.Mutex
	listing Listing[T]
}

func (s *sorted[T]) get(all func() []T, name func(T) string) Listing[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if counter := s.changes.Load() + 1; counter != s.listing.Version.Counter {
		items := all()
		slices.SortFunc(items, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
		s.listing = Listing[T]{items, remoting.DataVersion{Timestamp: time.Now().UnixMilli(), Counter: counter}}
	}
	return s.listing
}

// ListTopics lists the topics.
func (c *Catalog) ListTopics() Listing[*state.Topic] {
	return c.topics.get(func() []*state.Topic { return c.Journal.Store().Topics.All() }, func(t *state.Topic) string { return t.Name })
}

// ListGroups lists the groups.
func (c *Catalog) ListGroups() Listing[*remoting.GroupConfig] {
	return c.groups.get(func() []*remoting.GroupConfig { return c.Journal.Store().Groups.All() }, func(g *remoting.GroupConfig) string { return g.Name })
}

// Applied implements [journal.Observer].
func (c *Catalog) Applied(changes state.Changes) {
	if changes.Kinds.Has(entry.PutTopic) || changes.Kinds.Has(entry.DeleteTopic) {
		c.topics.changes.Add(1)
	}
	if changes.Kinds.Has(entry.PutGroup) || changes.Kinds.Has(entry.DeleteGroup) || changes.Kinds.Has(entry.ForbidGroup) {
		c.groups.changes.Add(1)
	}
}

// Recovered implements [journal.Observer].
func (c *Catalog) Recovered() {
	c.topics.changes.Add(1)
	c.groups.changes.Add(1)
}
