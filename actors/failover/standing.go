package failover

import (
	"cmp"
	"time"

	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/netio/relay"
)

const (
	// leaderGrace is how long after its last answer a leader is still worth asking.
	leaderGrace = 500 * time.Millisecond
	// refuseAfter is how long a node goes on without a leader: time enough for the peers to choose another.
	refuseAfter = 3 * time.Second
)

// standing is what a node knows of its place in the cluster. It uses no socket and no clock.
type standing struct {
	identity controller.Report
	peers    []string

	leader       string
	leaderless   time.Duration // since it last answered
	lastAnswered string
	obstacle     string // what a member that does not lead gave as the cause

	group    controller.Group
	serving  bool   // the group's master, as the leader last said
	problem  string // of the group
	handover bool   // this node is passing mastership on
}

// hear takes in a member's answer. Only the leader is believed about the group: another may be epochs behind.
func (s *standing) hear(peer string, view controller.View) {
	s.lastAnswered = peer
	if !view.Leading {
		s.obstacle = view.Problem
		return
	}
	s.leader, s.leaderless, s.obstacle, s.peers = peer, 0, "", view.Peers
	if s.adopt(view.Group); view.Group.Revision == s.group.Revision {
		s.serving, s.problem = view.Serving, view.Problem
	}
}

func (s *standing) adopt(g controller.Group) {
	if g.Revision > s.group.Revision {
		s.group, s.serving = g, s.serving && g.Epoch == s.group.Epoch
	}
}

func (s *standing) report(status replication.Status) controller.Report {
	r := s.identity
	r.Status = status
	return r
}

// assignment is the role for the replica. It stays idle rather than lead with a store that is not the one elected,
// follow a master that its log has outlived, or rejoin the in-sync set while it stops.
func (s *standing) assignment(status replication.Status) replication.Assignment {
	a := s.group.Assignment
	isOwn := a.Master == s.identity.Node
	if isOwn && !s.group.MayLead(s.report(status)) || !isOwn && s.identity.Leaving || a.Epoch < status.LogEpoch {
		a.Master, a.MasterAddr = "", ""
	}
	return a
}

// target is where clients' requests go. A master is forwarded to only once it has said that it serves, and it then
// knows of no earlier one, so requests cannot go round in a circle.
func (s *standing) target(status replication.Status) relay.Target {
	isOwn := s.group.Master == s.identity.Node
	switch {
	case s.leaderless >= refuseAfter:
		return relay.Target{Mode: relay.Refuse, Cause: s.whyLeaderless()}
	case isOwn && s.handover:
		return relay.Target{Mode: relay.Wait, Cause: "mastership is being transferred"}
	case isOwn && status.Serving && status.Epoch == s.group.Epoch:
		return relay.Target{Mode: relay.Local}
	case !isOwn && s.serving:
		return relay.Target{Mode: relay.Forward, Master: s.group.Master, Epoch: s.group.Epoch}
	case s.leaderless >= leaderGrace || s.leader == "":
		return relay.Target{Mode: relay.Wait, Cause: s.whyLeaderless()}
	}
	return relay.Target{Mode: relay.Wait, Cause: cmp.Or(s.problem, "a new master is taking over")}
}

func (s *standing) whyLeaderless() string { return cmp.Or(s.obstacle, controller.NoMajority(s.peers)) }
