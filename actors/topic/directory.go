// Package topic runs one actor for each topic in use. It checks and routes sends, and holds pulls.
package topic

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage/state"
)

// Creator makes a topic for its first send, and returns once it is routable.
type Creator func(name, template string, queues int32) error

// Directory finds topics' actors, and starts them on first use.
type Directory struct {
	parent   *supervise.Supervisor
	journal  *journal.Journal
	config   func() *settings.Config
	create   Creator
	creating atomic.Int32
	holding  atomic.Int32 // how many handles are
	draining atomic.Bool

	mu     sync.RWMutex
	byName map[string]*Handle
}

// Handle is the address of one topic's actor. Do not keep it: the actor of a deleted topic stops.
type Handle struct {
	name    string
	ref     *supervise.Ref
	refusal error
	holding atomic.Bool // spares an actor that holds nothing the news of each batch
}

// Name is the topic's.
func (h *Handle) Name() string { return h.name }

// Sendable refuses the topics that only the broker writes to.
func (h *Handle) Sendable() error { return h.refusal }

// Produce hands sends to the topic, without blocking.
func (h *Handle) Produce(p *messages.Produce) { h.ref.Hand(p) }

// Hold has the topic wait for messages, without blocking.
func (h *Handle) Hold(hold *messages.Hold) { h.ref.Send(hold) }

// NewDirectory starts with no actors.
func NewDirectory(tree *supervise.Tree, j *journal.Journal, config func() *settings.Config, create Creator) *Directory {
	d := &Directory{parent: tree.OneForOne("topics"), journal: j, config: config, create: create, byName: map[string]*Handle{}}
	j.Observe(d)
	return d
}

// Find returns the actor of a topic, or nil if none is running.
func (d *Directory) Find(name []byte) *Handle {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.byName[string(name)]
}

// Open returns the actor of a topic, which need not exist.
func (d *Directory) Open(name string) *Handle {
	if h := d.Find([]byte(name)); h != nil {
		return h
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	h := d.byName[name]
	if h == nil {
		h = &Handle{name: name, refusal: catalog.CheckSendable(name)}
		h.ref = d.parent.Spawn("topic/"+name, func(self *supervise.Ref) actor.Actor {
			return &topicActor{directory: d, handle: h, self: self, askers: askers{}}
		})
		d.byName[name] = h
	}
	return h
}

func (d *Directory) remove(h *Handle) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byName[h.name] == h {
		delete(d.byName, h.name)
	}
}

// setHolding is for the topic's actor alone.
func (d *Directory) setHolding(h *Handle, holding bool) {
	switch was := h.holding.Swap(holding); {
	case holding && !was:
		d.holding.Add(1)
	case was && !holding:
		d.holding.Add(-1)
	}
}

// Wake has everything that a topic holds look again.
func (d *Directory) Wake(name string) {
	if h := d.Find([]byte(name)); h != nil && h.holding.Load() {
		h.ref.Send(anythingChanged{})
	}
}

// Applied implements [journal.Observer].
func (d *Directory) Applied(changes state.Changes) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	anyHolding := d.holding.Load() > 0
	for _, change := range changes.Topics {
		if !anyHolding && !change.Redefined {
			continue
		}
		switch h := d.byName[change.Name]; {
		case h == nil:
		case change.Redefined:
			h.ref.Send(anythingChanged{})
		case h.holding.Load():
			h.ref.Send(arrived(slices.Clone(change.Queues)))
		}
	}
}

// Recovered implements [journal.Observer].
func (d *Directory) Recovered() {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, h := range d.byName {
		if h.holding.Load() {
			h.ref.Send(anythingChanged{})
		}
	}
}

// Drain ends all holds, now and from now on.
func (d *Directory) Drain() {
	d.draining.Store(true)
	d.Recovered()
}

// Draining tells holders that the broker is stopping, so that they answer instead of holding again.
func (d *Directory) Draining() bool { return d.draining.Load() }
