package broker

import (
	"maps"
	"sync"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// pulled remembers how far each cursor's last pull reached. It is only for reporting, so it is never logged.
type pulled struct {
	journal *journal.Journal
	mu      sync.Mutex
	next    map[state.Cursor]int64
}

func newPulled(j *journal.Journal) *pulled {
	p := &pulled{journal: j, next: map[state.Cursor]int64{}}
	j.Observe(p)
	return p
}

func (p *pulled) reach(cursor state.Cursor, next int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next[cursor] = next
}

func (p *pulled) at(cursor state.Cursor) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next[cursor]
}

func (p *pulled) forget(commits []state.Commit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range commits {
		delete(p.next, c.Cursor)
	}
}

func (p *pulled) Applied(changes state.Changes) {
	if changes.Kinds.Has(entry.DeleteTopic) || changes.Kinds.Has(entry.DeleteGroup) {
		p.Recovered()
	}
}

func (p *pulled) Recovered() {
	store := p.journal.Store()
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.next, func(c state.Cursor, _ int64) bool {
		return store.Topics.WithID(c.TopicID) == nil || store.Groups.Named(c.Group) == nil
	})
}
