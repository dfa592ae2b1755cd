// Package registrar keeps a broker's routes on every name server, Apogee's or RocketMQ's.
//
// Name servers know nothing of each other, so each is served by itself, in rounds: the changes that come
// during one round go out together in the next. One that fails gets a full registration when it is back.
package registrar

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// Timings.
const (
	// DefaultHeartbeat is a quarter of the time for which a name server keeps a silent broker.
	DefaultHeartbeat = 30 * time.Second
	// Patience, with PatiencePerTopic for each topic in a round, is how long callers wait for a name server.
	// After that nobody waits for it until it has answered.
	Patience         = time.Second
	PatiencePerTopic = 50 * time.Microsecond
	// CallTimeout is when a silent name server's connection is given up.
	CallTimeout = 15 * time.Second
	// MaxRetryPause is the longest wait between attempts to reach a name server.
	MaxRetryPause = time.Second
)

// Config is the broker to register, and where.
type Config struct {
	Cluster, BrokerName, BrokerAddr string
	BrokerID                        int64
	ReplicaAddr                     string // where slaves dial, if they may
	NameServers                     []string
	Dialer                          client.Dialer
	// Topics returns all of the broker's topics, and name servers drop any that it leaves out. It is
	// called on any goroutine, and must show a change before that is announced or withdrawn.
	Topics    func() []remoting.TopicConfig
	Heartbeat time.Duration // 0 for the default
	Log       zerolog.Logger
}

// Registrar is safe for concurrent use. Its methods return once every name server that answers knows.
type Registrar struct {
	actor     *supervise.Ref
	closeOnce func()
	standing  *standing
}

// standing is the broker's place in its group.
type standing struct {
	role              atomic.Pointer[role]
	masterReplicaAddr atomic.Pointer[string]
}

// role is a broker id, and the epoch in which the broker has it. A name server keeps the holder with the later epoch.
type role struct{ id, epoch int64 }

// Start spawns the actor. Nothing is sent until the first change or [Registrar.Register].
func Start(tree *supervise.Tree, cfg Config) *Registrar {
	if cfg.Heartbeat == 0 {
		cfg.Heartbeat = DefaultHeartbeat
	}
	ctx, cancel := context.WithCancel(context.Background())
	standing := &standing{}
	s := &scheduler{ctx: ctx, cfg: cfg, standing: standing}
	standing.role.Store(&role{id: cfg.BrokerID})
	standing.masterReplicaAddr.Store(new(string))
	s.setNameServers(cfg.NameServers, false)
	r := &Registrar{standing: standing, actor: tree.Spawn("registrar", func(self *supervise.Ref) actor.Actor {
		s.self = self
		return s
	})}
	r.closeOnce = sync.OnceFunc(func() {
		r.actor.Stop()
		cancel()
		s.workers.Wait()
		for _, l := range s.links {
			s.workers.Go(func() { l.server.leave(!l.hung) })
		}
		s.workers.Wait()
	})
	return r
}

// Register sends all the topics.
func (r *Registrar) Register() { r.submit(work{full: true}) }

// RegisterAs registers with another broker id from now on. It does not wait: after a failover one name server is
// usually silent, and the next change of role must not queue behind it.
func (r *Registrar) RegisterAs(id, epoch int64) {
	r.standing.role.Store(&role{id, epoch})
	r.actor.Send(&request{full: true, done: make(chan struct{})})
}

// MasterReplicaAddr is where a slave's master takes slaves, as a name server last said, or empty.
func (r *Registrar) MasterReplicaAddr() string { return *r.standing.masterReplicaAddr.Load() }

// SetNameServers replaces the name servers, and does not wait for the new ones.
func (r *Registrar) SetNameServers(addrs []string) { r.actor.Send(nameServers(addrs)) }

// Announce sends topics that are new or have changed.
func (r *Registrar) Announce(topics ...remoting.TopicConfig) {
	changes := make(map[string]*remoting.TopicConfig, len(topics))
	for _, topic := range topics {
		changes[topic.Name] = &topic
	}
	r.submit(work{changes: changes})
}

// Withdraw removes this broker from topics' routes.
func (r *Registrar) Withdraw(names ...string) {
	changes := make(map[string]*remoting.TopicConfig, len(names))
	for _, name := range names {
		changes[name] = nil
	}
	r.submit(work{changes: changes})
}

// Close unregisters the broker.
func (r *Registrar) Close() { r.closeOnce() }

func (r *Registrar) submit(w work) {
	if w.full || len(w.changes) > 0 {
		m := &request{work: w, done: make(chan struct{})}
		r.actor.Send(m)
		<-m.done
	}
}
