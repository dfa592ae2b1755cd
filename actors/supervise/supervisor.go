package supervise

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	maxBackoff     = 160 * time.Millisecond
	repairInterval = 500 * time.Millisecond
)

// Supervisor restarts its children. It is a protoactor guardian, so any goroutine may spawn under it.
type Supervisor struct {
	health
	tree         *Tree
	name, parent string
	repair       func() error
	repairs      sync.WaitGroup

	mu        sync.Mutex
	children  map[string]*Ref // by process id
	repairing bool
	spoilt    bool // a child failed since the last repair began
}

// Spawn starts an actor. produce runs for each incarnation; set-up that may fail or block belongs in
// [actor.Started]. On [actor.Restarting] and [actor.Stopping] the actor must answer what it holds.
func (s *Supervisor) Spawn(name string, produce func(self *Ref) actor.Actor) *Ref {
	ref := &Ref{name: name, parent: s, serial: s.tree.nextSerial(), mailbox: actor.Unbounded()(), stopped: make(chan struct{})}
	props := actor.PropsFromProducer(func() actor.Actor { return &guard{ref: ref, actor: produce(ref)} },
		actor.WithGuardian(s),
		actor.WithDispatcher(&ref.dispatcher),
		actor.WithMailbox(func() actor.Mailbox { return ref.mailbox }),
		actor.WithOnInit(func(ctx actor.Context) {
			ref.pid = ctx.Self()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.children[ref.pid.Id] = ref
		}))
	if _, err := s.tree.system.Root.SpawnNamed(props, strconv.FormatUint(ref.serial, 10)); err != nil {
		panic(fmt.Errorf("spawning %s: %w", name, err))
	}
	return ref
}

// HandleFailure is the supervision strategy. protoactor calls it on the failing actor's goroutine.
func (s *Supervisor) HandleFailure(_ *actor.ActorSystem, guardian actor.Supervisor, pid *actor.PID, stats *actor.RestartStatistics, reason, _ any) {
	stats.Reset() // the library would keep every failure
	s.mu.Lock()
	defer s.mu.Unlock()
	child := s.children[pid.Id]
	backoff := child.failed(fmt.Sprint(reason))
	if s.repair == nil {
		time.AfterFunc(backoff, func() { guardian.RestartChildren(pid) })
		return
	}
	s.failed(fmt.Sprintf("%s: %v", child.name, reason))
	s.spoilt = true
	if !s.repairing {
		s.repairing = true
		s.repairs.Go(func() { s.repairAndRestart(guardian, backoff) })
	}
}

func (s *Supervisor) repairAndRestart(guardian actor.Supervisor, pause time.Duration) {
	for {
		closing := false
		select {
		case <-time.After(pause):
		case <-s.tree.closing:
			closing = true
		}
		s.mu.Lock()
		childWaits := s.spoilt
		s.spoilt = false
		s.mu.Unlock()

		err := s.repair()
		// Even without a repair the children must run, to refuse requests with the cause.
		if err == nil || childWaits {
			s.restartInOrder(guardian)
		}
		if err != nil {
			s.tree.log.Error().Err(err).Str("actor", s.name).Msg("recovery failed")
			s.failed(err.Error())
			pause = repairInterval
		}

		s.mu.Lock()
		done := !s.spoilt && (err == nil || closing)
		if done {
			s.repairing = false
			s.restarted()
		}
		s.mu.Unlock()
		if done {
			return
		}
	}
}

// restartInOrder goes by the order of spawning, so that a child hears from the new incarnation of a later one only in
// its own new one. A mailbox may take one more message before it notices its restart, so each is given a filler.
func (s *Supervisor) restartInOrder(guardian actor.Supervisor) {
	type filler struct{}
	children := s.allChildren()
	slices.SortFunc(children, func(a, b *Ref) int { return cmp.Compare(a.serial, b.serial) })
	for _, child := range children {
		guardian.RestartChildren(child.pid)
		child.Send(filler{})
	}
}

func (s *Supervisor) allChildren() []*Ref {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.children))
}

func (s *Supervisor) forget(child *Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.children, child.pid.Id)
}

func (s *Supervisor) status() remoting.ActorStatus {
	status := s.report(s.name, s.parent)
	status.Supervisor = true
	return status
}
