package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/registrar"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// registrationGap is the least time between two registrations that only refresh what a slave knows or tells.
const registrationGap = 250 * time.Millisecond

// standing keeps clients and name servers up to date with a replica's role, and with the topics that a follower learns from the log.
type standing struct {
	daemon *Daemon
	broker *broker.Broker
	routes *routes

	roles, topics chan struct{}
	askAgainAt    time.Time // belongs to findMaster
}

func newStanding(d *Daemon, b *broker.Broker, r *routes) *standing {
	return &standing{daemon: d, broker: b, routes: r, roles: make(chan struct{}, 1), topics: make(chan struct{}, 1)}
}

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *standing) Applied(changes state.Changes) {
	if changes.Kinds.Has(entry.PutTopic) || changes.Kinds.Has(entry.DeleteTopic) {
		poke(s.topics)
	}
}

func (s *standing) Recovered() { poke(s.topics) }

// roleChanged leaves a deposed master's connections open. Their requests are passed on from now, whereas the Go
// client would wait out the timeout of every pull on a connection that closed.
func (s *standing) roleChanged(replication.Status) {
	if s.daemon.control != nil {
		poke(s.roles)
	}
}

// findMaster is called again only when the last answer was of no use.
func (s *standing) findMaster() string {
	r := s.routes.registrar.Load()
	if s.daemon.cfg.HAMasterAddress != "" || r == nil {
		return s.daemon.cfg.HAMasterAddress
	}
	if time.Now().After(s.askAgainAt) {
		s.askAgainAt = time.Now().Add(refresh(r))
	}
	return r.MasterReplicaAddr()
}

// refresh registers, and says how long to leave it at that, which grows with the number of topics.
func refresh(r *registrar.Registrar) time.Duration {
	began := time.Now()
	r.Register()
	return min(max(registrationGap, 10*time.Since(began)), 5*time.Second)
}

// start returns what stops it.
func (s *standing) start(r *registrar.Registrar) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	on := func(event chan struct{}, act func() (rest time.Duration)) {
		for ctx.Err() == nil {
			select {
			case <-event:
				wait.For(ctx, act())
			case <-ctx.Done():
			}
		}
	}
	running.Go(func() { on(s.roles, func() time.Duration { return s.registerRole(r) }) })
	running.Go(func() {
		on(s.topics, func() time.Duration {
			if !s.broker.Journal.Store().Follower {
				return 0 // the catalog announces a master's
			}
			return refresh(r)
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *standing) registerRole(r *registrar.Registrar) (rest time.Duration) {
	status := s.daemon.replica.Status()
	if !status.Serving {
		r.RegisterAs(s.daemon.control.slaveID, int64(status.Epoch))
		return 0
	}
	r.RegisterAs(remoting.MasterID, int64(status.Epoch))
	if err := s.broker.Catalog.EnsureBuiltins(); err != nil {
		poke(s.roles)
		return registrationGap
	}
	return 0
}
