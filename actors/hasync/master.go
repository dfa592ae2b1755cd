package hasync

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/writer"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	proposalTimeout = 2 * time.Second
	proposalPause   = 200 * time.Millisecond // after one that failed
)

// master is one epoch of a replica's mastership. It lasts as long as its generation.
type master struct {
	replica    *Replica
	generation *pipeline.Generation
	ctx        context.Context
	end        context.CancelFunc
	epoch      uint32
	start      int64 // of the epoch

	mu        sync.Mutex
	followers replication.Followers
	inSync    *replication.InSync // nil under fixed roles
	feeds     map[string]*feed
	serving   bool
	yielding  int
	blocked   string
	proposing bool
	rejection error // of the last proposal
}

// lead starts an epoch in a generation that has had none.
func (r *Replica) lead(g *pipeline.Generation, a replication.Assignment) (*master, error) {
	m := &master{replica: r, generation: g, epoch: a.Epoch, start: g.Tail().Position, feeds: map[string]*feed{}}
	m.ctx, m.end = context.WithCancel(r.ctx)
	if r.o.Controller != nil {
		m.inSync = replication.NewInSync(&m.followers, a, m.start+commitlog.HeaderSize+int64(len(state.AppendEpoch(nil, a.Epoch))))
	}
	stages := r.journal.Stages()
	err := supervise.Do(stages.Writer, func(w *writer.Actor) error {
		stages.HASync.Send(m) // from the writer, which is the last to join a generation
		return w.BeginEpoch(g, a.Epoch, m.begun)
	})
	if err != nil {
		m.end()
		return nil, err
	}
	return m, nil
}

// begun is called once the epoch's first batch, and so all before it, is committed and applied.
func (m *master) begun(err error) {
	if err == nil {
		m.change(func() { m.serving = true })
		m.replica.journal.WakeObservers()
		m.replica.wake.raise()
	}
}

// change alters what decides whether the master takes appends.
func (m *master) change(alter func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	alter()
	var refusal error
	if problem := m.problem(); problem != "" {
		refusal = remoting.Errorf(remoting.ServiceNotAvailable, "%s", problem)
	}
	m.generation.Refuse(refusal)
}

func (m *master) problem() string {
	switch {
	case m.yielding > 0:
		return "this broker is handing over to another master; try again"
	case m.blocked != "" && m.rejection != nil:
		return fmt.Sprintf("%s: %v", m.blocked, m.rejection)
	case m.blocked != "":
		return m.blocked
	case !m.serving:
		return "this broker is becoming master; try again"
	}
	return ""
}

func (m *master) wrote(end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followers.Wrote(end)
	for _, f := range m.feeds {
		f.written.raise()
	}
}

// commit commits a flight that is stored here, if the followers allow. A joiner must not be proposed in between.
func (m *master) commit(flight heldFlight) (shortfall int32, committed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	end, o := flight.Batch.End().Position, &m.replica.o
	switch {
	case m.inSync != nil:
		if end > m.inSync.Safe() {
			return 0, false
		}
	case m.followers.Have(end) >= o.Slaves:
	case m.followers.Near(flight.Batch.Position, o.MaxGap) < o.Slaves:
		shortfall = remoting.SlaveNotAvailable
	case time.Since(flight.since) > o.SlaveTimeout:
		shortfall = remoting.FlushSlaveTimeout
	default:
		return 0, false
	}
	m.generation.Commit(end)
	return shortfall, true
}

// review keeps the in-sync set up to date, and returns the refusal if nothing can be committed.
func (m *master) review() (blocked error) {
	if m.inSync == nil {
		return nil
	}
	var before, after string
	m.change(func() {
		now, committed := time.Now(), m.generation.Committed()
		m.inSync.Review(now, committed)
		if !m.proposing {
			if set := m.inSync.Propose(now, committed); set != nil {
				m.proposing = true
				go m.propose(m.inSync.Assignment().Version, set)
			}
		}
		before, after = m.blocked, m.inSync.Blocked(now)
		m.blocked = after
	})
	if after == "" {
		return nil
	}
	if after != before {
		m.replica.o.Log.Warn().Str("cause", after).Msg("refusing writes")
	}
	return m.generation.Refusal()
}

func (m *master) propose(version uint64, set []string) {
	ctx, cancel := context.WithTimeout(m.ctx, proposalTimeout)
	defer cancel()
	a, err := m.replica.o.Controller.ProposeInSync(ctx, m.epoch, version, set)
	if err == nil {
		m.assign(a)
		m.replica.Assign(a)
	}
	if err != nil || a.Version <= version {
		wait.For(m.ctx, proposalPause)
	}
	m.change(func() { m.proposing, m.rejection = false, err })
}

func (m *master) assign(a replication.Assignment) {
	m.mu.Lock()
	newer := a.Epoch == m.epoch && a.Supersedes(m.inSync.Assignment())
	m.inSync.Assign(a)
	m.mu.Unlock()
	if newer {
		m.replica.o.Log.Info().Strs("inSync", a.InSync).Uint32("epoch", a.Epoch).Msg("the in-sync set has changed")
		m.replica.journal.Stages().HASync.Send(regrouped{})
	}
}

func (m *master) yield(ctx context.Context) (resume func(), err error) {
	m.change(func() { m.yielding++ })
	resume = sync.OnceFunc(func() { m.change(func() { m.yielding-- }) })
	err = supervise.Do(m.replica.journal.Stages().Writer, (*writer.Actor).Drain)
	for err == nil {
		if _, visible := m.generation.Extent(); visible >= m.generation.Tail().Position {
			return resume, nil
		}
		if err = m.generation.Err(); !wait.For(ctx, time.Millisecond) {
			err = fmt.Errorf("the followers have not caught up: %w", ctx.Err())
		}
	}
	resume()
	return nil, err
}

// linger gives the connected followers a moment to fetch the last of the log, before a master that does not wait for them stops.
func (m *master) linger() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for wait.For(ctx, time.Millisecond) {
		var status replication.Status
		if m.describe(&status); !slices.ContainsFunc(status.Followers, func(p replication.Progress) bool { return p.Connected && p.Lag > 0 }) {
			return
		}
	}
}

func (m *master) describe(s *replication.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Role, s.Epoch, s.Serving, s.Problem = replication.Master, m.epoch, m.serving, m.problem()
	s.Followers = m.followers.Progress(func(p replication.Progress) bool {
		if m.inSync == nil {
			return p.Connected && p.Lag <= m.replica.o.MaxGap
		}
		return slices.Contains(m.inSync.Assignment().InSync, p.Node)
	})
}
