package registrar

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const firstRetryPause = 10 * time.Millisecond

// work is what a name server has yet to be told. None at all makes a heartbeat.
type work struct {
	full    bool
	changes map[string]*remoting.TopicConfig // nil withdraws
}

// request is work that a caller waits for.
type request struct {
	work
	awaited int // name servers
	done    chan struct{}
}

// Fail lets the caller go.
func (r *request) Fail(error) {
	r.awaited = 1
	r.release()
}

func (r *request) release() {
	if r.awaited--; r.awaited == 0 {
		close(r.done)
	}
}

// nameServers replaces the list.
type nameServers []string

// What the goroutines tell the actor.
type (
	roundSlow struct {
		link  *link
		round int
	}
	roundEnded struct {
		link *link
		err  error
	}
	connectionLost struct{ link *link }
)

// link is the state of the work for one name server.
type link struct {
	server        *nameServer // belongs to the round under way
	next          work
	waiting       []*request // for the next round
	waitingOnThis []*request
	round         int
	busy, hung    bool
	retired       bool      // it goes once no round is under way
	lost          bool      // the connection, since the last round began
	wanted        bool      // the next round should start at once
	dueAt         time.Time // or else then; zero before the first
	pause         time.Duration
}

// scheduler is the registrar actor. It starts rounds and never waits for one. Its callers block, which
// bounds its mailbox. Its state outlives a restart, since rounds go on meanwhile.
type scheduler struct {
	ctx      context.Context
	cfg      Config
	standing *standing
	self     *supervise.Ref
	links    []*link
	workers  sync.WaitGroup
}

func (s *scheduler) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *request:
		m.awaited = 1
		for _, l := range s.links {
			l.add(m)
		}
		m.release()
	case nameServers:
		s.setNameServers(m, true)
	case roundSlow:
		if l := m.link; l.busy && l.round == m.round && !l.hung {
			s.cfg.Log.Warn().Str("nameServer", l.server.addr).Msg("a name server is slow to answer; going on without it")
			l.hung = true
			l.releaseAll()
		}
	case roundEnded:
		s.finish(m.link, m.err)
	case connectionLost:
		m.link.lost = true
	case *actor.Stopping:
		for _, l := range s.links {
			l.releaseAll()
		}
		return
	}
	s.startRounds()
}

func (s *scheduler) setNameServers(addrs []string, atOnce bool) {
	for _, addr := range addrs {
		if !slices.ContainsFunc(s.links, func(l *link) bool { return l.server.addr == addr }) {
			s.links = append(s.links, &link{server: &nameServer{cfg: &s.cfg, standing: s.standing, addr: addr}, wanted: atOnce})
		}
	}
	for _, l := range s.links {
		l.retired = !slices.Contains(addrs, l.server.addr)
	}
}

func (l *link) add(r *request) {
	if l.next.changes == nil {
		l.next.changes = make(map[string]*remoting.TopicConfig, len(r.changes))
	}
	maps.Copy(l.next.changes, r.changes)
	l.next.full, l.wanted = l.next.full || r.full, true
	if !l.hung {
		r.awaited++
		l.waiting = append(l.waiting, r)
	}
}

func release(requests *[]*request) {
	for _, r := range *requests {
		r.release()
	}
	*requests = nil
}

func (l *link) releaseAll() {
	release(&l.waitingOnThis)
	release(&l.waiting)
}

func (s *scheduler) startRounds() {
	s.links = slices.DeleteFunc(s.links, func(l *link) bool {
		gone := l.retired && !l.busy
		if gone {
			l.releaseAll()
			l.server.hangUp()
		}
		return gone
	})
	now := time.Now()
	for _, l := range s.links {
		switch {
		case l.busy || !l.wanted && l.dueAt.IsZero():
		case l.wanted || l.lost && l.pause == 0 || !l.dueAt.After(now):
			s.start(l)
		default:
			s.self.WakeBy(l.dueAt)
		}
	}
}

func (s *scheduler) start(l *link) {
	l.round++
	w, self, slow := l.next, s.self, roundSlow{l, l.round}
	l.next, l.busy, l.wanted, l.lost = work{}, true, false, false
	l.waitingOnThis, l.waiting = l.waiting, nil
	s.workers.Go(func() {
		timer := time.AfterFunc(Patience, func() { self.Send(slow) })
		defer timer.Stop()
		err := l.server.serve(s.ctx, w, observer{
			sending: func(topics int) { timer.Reset(Patience + time.Duration(topics)*PatiencePerTopic) },
			lost:    func() { self.Send(connectionLost{l}) },
		})
		self.Send(roundEnded{l, err})
	})
}

func (s *scheduler) finish(l *link, err error) {
	l.busy = false
	release(&l.waitingOnThis)
	log := s.cfg.Log.With().Str("nameServer", l.server.addr).Logger()
	if err == nil {
		if l.pause > 0 || l.hung {
			log.Info().Msg("a name server is up to date again")
		}
		l.hung, l.pause, l.dueAt = false, 0, time.Now().Add(s.cfg.Heartbeat)
		return
	}
	if l.pause == 0 {
		log.Warn().Err(err).Msg("registering with a name server failed, and will be tried until it works")
	}
	l.pause = min(max(2*l.pause, firstRetryPause), MaxRetryPause)
	l.next.full, l.dueAt = true, time.Now().Add(l.pause)
}
