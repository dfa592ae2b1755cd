package failover

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/netio/relay"
)

// hurriedInterval replaces the usual one between reports for a second after an election, while clients wait.
const hurriedInterval = 15 * time.Millisecond

type (
	replicaChanged struct{}
	answered       struct {
		peer string
		view controller.View
		err  error
	}
)

// link is the reporting to one member.
type link struct {
	busy    bool
	failing bool
}

// agent is the failover actor. It has one report in flight to each member, which bounds its mailbox. Its state
// outlives a restart, since those reports do.
type agent struct {
	standing
	node *Node
	self *supervise.Ref

	links       map[string]*link
	tickedAt    time.Time
	hurryUntil  time.Time
	assigned    replication.Assignment
	refusing    bool
	nameServers []string
}

func (a *agent) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started, supervise.Wake, replicaChanged:
		a.tick(time.Now())
	case answered:
		a.receive(m)
	default:
		return
	}
	a.steer()
}

func (a *agent) tick(now time.Time) {
	if !a.tickedAt.IsZero() {
		a.leaderless += controller.Step(now.Sub(a.tickedAt))
	}
	a.tickedAt = now
	a.self.WakeBy(now.Add(controller.ReportInterval))
	if !a.serving && now.Before(a.hurryUntil) {
		a.self.WakeBy(now.Add(hurriedInterval))
	}
	report := a.report(a.node.cfg.Replica.Status())
	for _, peer := range a.peers {
		a.send(peer, report)
	}
	maps.DeleteFunc(a.links, func(peer string, l *link) bool { return !l.busy && !slices.Contains(a.peers, peer) })
}

func (a *agent) send(peer string, report controller.Report) {
	if a.links[peer] == nil {
		a.links[peer] = &link{}
	}
	if a.links[peer].busy {
		return
	}
	a.links[peer].busy = true
	n, self := a.node, a.self
	n.workers.Go(func() {
		ctx, cancel := context.WithTimeout(n.ctx, controller.CallTimeout)
		defer cancel()
		view, err := n.client.Report(ctx, peer, report)
		self.Send(answered{peer, view, err})
	})
}

func (a *agent) receive(m answered) {
	l, log := a.links[m.peer], a.node.cfg.Log
	if m.err != nil && !l.failing && a.node.ctx.Err() == nil {
		log.Warn().Err(m.err).Str("peer", m.peer).Msg("a peer does not answer, and will be tried until it does")
	} else if m.err == nil && l.failing {
		log.Info().Str("peer", m.peer).Msg("a peer answers again")
	}
	if l.busy, l.failing = false, m.err != nil; l.failing {
		return
	}
	if a.hear(m.peer, m.view); !m.view.Leading && a.leaderless >= leaderGrace {
		// The leader may be one that this node's own list lacks.
		a.peers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.peers, m.view.Peers))))
	}
	if m.view.Leading && !slices.Equal(m.view.NameServers, a.nameServers) && a.node.cfg.NameServers(m.view.NameServers) {
		a.nameServers = m.view.NameServers
	}
}

// steer brings the replica and the clients' requests in line with what is known.
func (a *agent) steer() {
	cfg := &a.node.cfg
	status := cfg.Replica.Status()
	target := a.target(status)
	cfg.Point(target) // first, so that a deposed master's requests wait and do not fail
	if refusing := target.Mode == relay.Refuse; refusing != a.refusing {
		if a.refusing = refusing; refusing {
			cfg.Log.Warn().Str("cause", target.Cause).Msg("refusing writes")
		} else {
			cfg.Log.Info().Msg("the controller is in reach")
		}
	}
	next := a.assignment(status)
	if next.Epoch > a.assigned.Epoch {
		a.hurryUntil = time.Now().Add(time.Second)
		a.self.WakeBy(time.Now().Add(hurriedInterval))
	}
	if next.Supersedes(a.assigned) || next.Master != a.assigned.Master {
		a.assigned = next
		cfg.Replica.Assign(next)
	}
}
