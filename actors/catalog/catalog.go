// Package catalog makes, changes and deletes topics and groups. Its calls block until the change is in the
// log and, for a topic, until the name servers know of it.
package catalog

import (
	"sync"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Routes is how name servers learn of topics.
type Routes interface {
	Announce(topics ...remoting.TopicConfig)
	Withdraw(names ...string)
	// Register sends all topics in one request.
	Register()
}

// Catalog is safe for concurrent use. It must be made an observer of its journal.
type Catalog struct {
	Journal *journal.Journal
	Routes  Routes
	Config  func() *settings.Config

	mu      sync.Mutex
	pending growth
	topics  sorted[*state.Topic]
	groups  sorted[*remoting.GroupConfig]
}

// growth is what appends in flight will add, so that requests side by side cannot pass a limit together.
type growth struct{ topics, queues, groups int }

func (c *Catalog) commit(entries []byte, g growth) error {
	if len(entries) == 0 {
		return nil
	}
	defer c.addPending(growth{-g.topics, -g.queues, -g.groups})
	pending, cfg, store := c.addPending(g), c.Config(), c.Journal.Store()
	topics, queues := store.Topics.Count()
	switch {
	case g.topics > 0 && topics+pending.topics > cfg.MaxTopics:
		return limitError(cfg.MaxTopics, "topics", "maxTopics")
	case g.queues > 0 && queues+pending.queues > cfg.MaxQueues:
		return limitError(cfg.MaxQueues, "queues", "maxQueues")
	case g.groups > 0 && store.Groups.Count()+pending.groups > cfg.MaxGroups:
		return limitError(cfg.MaxGroups, "groups", "maxGroups")
	}
	return c.Journal.Commit(entries)
}

func (c *Catalog) addPending(g growth) growth {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = growth{c.pending.topics + g.topics, c.pending.queues + g.queues, c.pending.groups + g.groups}
	return c.pending
}

func limitError(limit int, things, key string) error {
	return remoting.Errorf(remoting.InvalidParameter, "that would pass this broker's limit of %d %s (%s)", limit, things, key)
}
