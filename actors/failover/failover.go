// Package failover ties one replica to the controller: it reports how the replica is, gives it the role that the
// controller has committed, and points clients' requests at the master.
package failover

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/relay"
)

// Replica is the broker's copy of the log.
type Replica interface {
	Assign(replication.Assignment)
	Status() replication.Status
	Changed() <-chan struct{}
	Yield(ctx context.Context) (resume func(), err error)
}

// Config is one node of a cluster.
type Config struct {
	Network controller.Network
	Peers   []string
	// Identity is what every report says: Node, Group, ReplicaAddr, NameServer and MinInSync.
	Identity controller.Report
	Replica  Replica
	// Point is told where clients' requests should go, and NameServers where to register. Neither may block.
	Point       func(relay.Target)
	NameServers func([]string) (taken bool)
	Log         zerolog.Logger
}

// Node is safe for concurrent use. It implements [replication.Controller].
type Node struct {
	cfg     Config
	client  *controller.Client
	actor   *supervise.Ref
	ctx     context.Context
	cancel  func()
	workers sync.WaitGroup
}

// Start spawns the actor, and does not wait for the controller.
func Start(tree *supervise.Tree, cfg Config) *Node {
	cfg.Identity.Boot = rand.Uint64()
	n := &Node{cfg: cfg, client: controller.NewClient(cfg.Network)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	a := &agent{node: n, links: map[string]*link{}, identity: cfg.Identity, peers: cfg.Peers}
	n.actor = tree.Spawn("failover", func(self *supervise.Ref) actor.Actor {
		a.self = self
		return a
	})
	n.workers.Go(func() {
		for {
			select {
			case <-cfg.Replica.Changed():
				n.actor.Send(replicaChanged{})
			case <-n.ctx.Done():
				return
			}
		}
	})
	return n
}

// Close stops reporting, and refuses the requests that wait for a master.
func (n *Node) Close() {
	n.cancel()
	n.actor.Stop()
	n.workers.Wait()
	n.client.Close()
	n.cfg.Point(relay.Target{Mode: relay.Refuse, Cause: "this node is stopping"})
}

// look returns what the actor knows, after any change.
func (n *Node) look(change func(*standing)) (now standing, err error) {
	err = supervise.Do(n.actor, func(a *agent) error {
		if change != nil {
			change(&a.standing)
			a.steer()
		}
		now = a.standing
		return nil
	})
	return now, err
}

// askLeader makes a call that only the leader serves, and waits for there to be one.
func (n *Node) askLeader(ctx context.Context, call func(leader string) error) error {
	for {
		s, err := n.look(nil)
		if err != nil {
			return err
		}
		if s.leader != "" && s.leaderless < leaderGrace {
			if err = call(s.leader); !errors.Is(err, controller.ErrNotLeader) {
				return err
			}
		}
		if s.leaderless >= refuseAfter || !wait.For(ctx, hurriedInterval) {
			return errors.New(s.whyLeaderless())
		}
	}
}

// ProposeInSync implements [replication.Controller].
func (n *Node) ProposeInSync(ctx context.Context, epoch uint32, version uint64, inSync []string) (replication.Assignment, error) {
	ctx, cancel := context.WithTimeout(ctx, controller.CallTimeout) // a leader that has paused is soon replaced
	defer cancel()
	var group controller.Group
	if err := n.askLeader(ctx, func(leader string) (err error) {
		group, err = n.client.ProposeInSync(ctx, leader, n.cfg.Identity.Group, epoch, version, inSync)
		return err
	}); err != nil {
		return replication.Assignment{}, err
	}
	s, err := n.look(func(s *standing) { s.adopt(group) })
	return s.assignment(n.cfg.Replica.Status()), err
}

// Status is the leader's account of the cluster, or without one that of any member.
func (n *Node) Status(ctx context.Context) (status remoting.ClusterStatus, err error) {
	s, err := n.look(nil)
	if err != nil {
		return status, err
	}
	for _, peer := range append([]string{s.leader, s.lastAnswered}, s.peers...) {
		if peer != "" {
			attempt, cancel := context.WithTimeout(ctx, controller.CallTimeout)
			status, err = n.client.Status(attempt, peer)
			if cancel(); err == nil {
				return status, nil
			}
		}
	}
	return status, errors.Join(errors.New(s.whyLeaderless()), err)
}

// Remove has the cluster forget a dead node.
func (n *Node) Remove(ctx context.Context, node string) error {
	return n.askLeader(ctx, func(leader string) error { return n.client.Remove(ctx, leader, node) })
}
