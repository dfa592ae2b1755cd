// Package supervise runs actors on protoactor-go under supervisors that never give up.
//
// A restart keeps an actor's address and mailbox, and builds its state afresh. The message that was
// being handled, and any sent after a stop, is failed if it is a [Failer], so nobody waits in silence.
package supervise

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Tree is the root supervisor of one daemon.
type Tree struct {
	*Supervisor
	system  *actor.ActorSystem
	log     zerolog.Logger
	closing chan struct{}

	mu          sync.Mutex
	supervisors []*Supervisor
	spawned     uint64
}

// NewTree starts an empty tree.
func NewTree(log zerolog.Logger) *Tree {
	libraryLog := slog.New(zerolog.NewSlogHandler(log.Level(max(log.GetLevel(), zerolog.WarnLevel))))
	t := &Tree{
		system:  actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return libraryLog })),
		log:     log,
		closing: make(chan struct{}),
	}
	t.Supervisor = t.add(&Supervisor{name: "apogee"})
	return t
}

// OneForOne adds a supervisor that restarts only the child that failed, as the root does.
func (t *Tree) OneForOne(name string) *Supervisor {
	return t.add(&Supervisor{name: name, parent: t.name})
}

// AllForOne adds a supervisor whose children share something that a failure may have spoilt. It calls
// repair, again and again until that succeeds, and restarts them all. Spawn those that receive before those that send.
func (t *Tree) AllForOne(name string, repair func() error) *Supervisor {
	return t.add(&Supervisor{name: name, parent: t.name, repair: repair})
}

func (t *Tree) add(s *Supervisor) *Supervisor {
	s.tree, s.children = t, map[string]*Ref{}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.supervisors = append(t.supervisors, s)
	return s
}

// Status lists the tree, each supervisor followed by its children.
func (t *Tree) Status() []remoting.ActorStatus {
	var all []remoting.ActorStatus
	for _, s := range t.allSupervisors() {
		all = append(all, s.status())
		children := s.allChildren()
		slices.SortFunc(children, func(a, b *Ref) int { return cmp.Compare(a.name, b.name) })
		for _, child := range children {
			all = append(all, child.status())
		}
	}
	return all
}

// Crash makes the named actor panic when it reaches this point of its mailbox, and returns once it has.
func (t *Tree) Crash(name string) error {
	for _, ref := range t.allActors() {
		if ref.name == name {
			crashed := make(crash, 1)
			ref.Send(crashed)
			return <-crashed
		}
	}
	return remoting.Errorf(remoting.InvalidParameter, "no actor is named %.200q; `apogee actors` lists them", name)
}

// Close stops the actors that are left, newest first, each after it has drained its mailbox.
func (t *Tree) Close() {
	close(t.closing)
	actors := t.allActors()
	slices.SortFunc(actors, func(a, b *Ref) int { return cmp.Compare(b.serial, a.serial) })
	for _, ref := range actors {
		ref.Stop()
	}
	for _, s := range t.allSupervisors() {
		s.repairs.Wait()
	}
	t.system.Shutdown()
}

func (t *Tree) allSupervisors() []*Supervisor {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.supervisors)
}

func (t *Tree) allActors() (all []*Ref) {
	for _, s := range t.allSupervisors() {
		all = append(all, s.allChildren()...)
	}
	return all
}

func (t *Tree) nextSerial() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spawned++
	return t.spawned
}
