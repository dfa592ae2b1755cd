// Package hasync shares a broker's commit log with the other replicas of its group, under fixed roles or a controller.
//
// The HA-sync actor stands between the writer and dispatch, and lets nothing become visible before it is committed.
// Around it, a goroutine for each connection moves the bytes, and one more changes the role. The rules and the
// protocol are in cluster/replication.
package hasync

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/storage/state"
)

// retryAfter is the pause after a change of role that failed.
const retryAfter = 200 * time.Millisecond

// Options say which replica this is, and who gives it its role.
type Options struct {
	Group, Node string
	Secret      string
	From        netip.Addr // connections leave from it, unless it is unspecified
	SyncFlush   bool
	Log         zerolog.Logger

	// Controller is nil under fixed roles, to which the rest applies.
	Controller                 replication.Controller
	Slave                      bool
	Slaves                     int   // that a master waits for
	MaxGap                     int64 // beyond which a slave counts as absent
	SlaveTimeout, FlushTimeout time.Duration
}

// Hooks are how a replica reaches the rest of its broker.
type Hooks struct {
	// FindMaster gives a fixed slave its master's address, or nothing. It may block.
	FindMaster func() string
	// RoleChanged follows each change of the status's Role, Epoch or Serving. It must not block.
	RoleChanged func(replication.Status)
}

// Replica is one broker's part in its group. It is safe for concurrent use.
type Replica struct {
	o       Options
	hooks   Hooks
	journal *journal.Journal
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	halt    func() // ends changes of role

	wake     signal // the role may have to change
	changed  signal // for the controller
	stored   signal // a follower has more to acknowledge
	orphaned atomic.Bool

	mu         sync.Mutex
	assignment replication.Assignment // the latest
	inForce    replication.Assignment
	needsEpoch bool
	master     *master
	upstream   *link
	problem    string // of a follower
}

// New makes a replica that does nothing yet.
func New(o Options) *Replica {
	r := &Replica{o: o, wake: newSignal(), changed: newSignal(), stored: newSignal(), halt: func() {}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Configure makes a journal this replica's.
func (r *Replica) Configure(o *journal.Options) {
	o.HoldBack = r.o.Controller != nil
	o.Following = o.HoldBack || r.o.Slave
	o.HASync = func(self *supervise.Ref, stages *pipeline.Stages, g *pipeline.Generation) actor.Actor {
		r.wake.raise()
		return &syncActor{replica: r, self: self, stages: stages, generation: g}
	}
}

// Start takes up the role. A fixed master takes appends when it returns, unless its disk does not.
func (r *Replica) Start(j *journal.Journal, hooks Hooks) {
	r.journal, r.hooks = j, hooks
	j.Observe(recoveries{r.wake})
	roles := &roles{Replica: r, unfollow: func() {}}
	if roles.reconcile() == nil && r.master != nil {
		for g := r.master.generation; g.Refusal() != nil && g.Err() == nil; {
			<-r.wake
		}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { roles.run(ctx) })
	r.halt = func() {
		cancel()
		running.Wait()
	}
	r.workers.Go(r.mend)
}

type recoveries struct{ wake signal }

func (recoveries) Applied(state.Changes) {}
func (o recoveries) Recovered()          { o.wake.raise() }

// Halt keeps the role as it is and stops following, so that the journal can close. A master goes on feeding its followers.
func (r *Replica) Halt() {
	r.halt()
	if m := r.currentMaster(); m != nil {
		m.linger()
	}
}

// Close ends every connection. It follows the journal's closing.
func (r *Replica) Close() {
	r.cancel()
	r.workers.Wait()
}

// Assign tells the replica what the controller has committed. An older assignment is ignored.
func (r *Replica) Assign(a replication.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.assignment.Supersedes(a) {
		r.assignment = a
		r.wake.raise()
	}
}

// Changed yields after the status's Role, Epoch, Serving, NeedsEpoch or Suspect has changed.
func (r *Replica) Changed() <-chan struct{} { return r.changed }

// Yield has a master refuse writes, and returns once all that it wrote is committed.
func (r *Replica) Yield(ctx context.Context) (resume func(), err error) {
	m := r.currentMaster()
	if m == nil {
		return nil, errors.New("this replica is not a master")
	}
	return m.yield(ctx)
}

func (r *Replica) currentMaster() *master {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.master
}

// Status is the replica's account of itself.
func (r *Replica) Status() replication.Status {
	g := r.journal.Store()
	s := replication.Status{
		Role: replication.Idle, LogID: g.LogID(), LogEpoch: g.Tail().Epoch, End: g.Synced(), Committed: g.Committed(),
		Blank: g.Blank(), Suspect: g.Suspect(),
	}
	r.mu.Lock()
	m, a := r.master, r.inForce
	s.Epoch, s.NeedsEpoch, s.Problem = a.Epoch, r.needsEpoch, r.problem
	if r.upstream != nil {
		s.MasterAddr = r.upstream.conn.RemoteAddr().String()
	}
	r.mu.Unlock()
	if m != nil && m.generation == g {
		m.describe(&s)
	} else if r.follows(a) {
		s.Role = replication.Follower
	}
	if err := g.Err(); err != nil {
		s.Serving, s.Problem = false, err.Error()
	}
	return s
}

func (r *Replica) follows(a replication.Assignment) bool {
	return r.o.Slave || a.Master != "" && a.Master != r.o.Node
}

// storedEnd is how much of the log is as safe here as the broker promises.
func (r *Replica) storedEnd(g *pipeline.Generation) int64 {
	if r.o.SyncFlush {
		return g.Synced()
	}
	return g.Tail().Position
}

func (r *Replica) setUpstream(l *link, problem string) {
	r.mu.Lock()
	r.upstream, r.problem = l, problem
	r.mu.Unlock()
	r.orphaned.Store(r.o.Slave && l == nil)
	r.journal.Stages().HASync.Send(progressed{})
}

func (r *Replica) hello(g *pipeline.Generation, epoch uint32) replication.Hello {
	const mostEpochs = 10_000
	if r.o.Controller == nil {
		epoch = 0
	}
	start, _ := g.Extent()
	history, end := g.History()
	return replication.Hello{Group: r.o.Group, Node: r.o.Node, Epoch: epoch, Log: replication.Log{
		ID: g.LogID(), Start: start, End: end, History: history[max(len(history)-mostEpochs, 0):], Blank: g.Blank(),
		GapsEnd: g.Gaps.End(), Repaired: g.Repaired(),
	}}
}
