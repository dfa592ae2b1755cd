package failover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/wait"
)

const (
	// handoverTimeout bounds how long a master holds writes back for a transfer.
	handoverTimeout = 2 * time.Second
	takeoverTimeout = 5 * time.Second
	// leavePatience is how long a stopping master repeats a refused transfer. It covers a follower's pause.
	leavePatience = time.Second
	// lingerTime lets the controller hear that a node stops, and the requests that waited for its transfer be answered.
	lingerTime = 200 * time.Millisecond
)

// ErrNotMaster means that there is nothing for this node to transfer.
var ErrNotMaster = errors.New("this node is not a serving master")

// Transfer passes mastership from this node to a follower, or with to empty to the best one, and returns once that
// serves. Requests that come meanwhile wait, and go to the new master.
func (n *Node) Transfer(ctx context.Context, to string) (group controller.Group, err error) {
	var from controller.Report
	if _, stopped := n.look(func(s *standing) {
		switch from = s.report(n.cfg.Replica.Status()); {
		case !from.Serving || s.group.Master != from.Node:
			err = ErrNotMaster
		case s.handover:
			err = errors.New("a transfer is under way")
		default:
			s.handover = true
		}
	}); stopped != nil || err != nil {
		return group, errors.Join(stopped, err)
	}
	group, err = n.handOver(ctx, from, to)
	if _, stopped := n.look(func(s *standing) {
		if s.handover = false; err == nil {
			s.adopt(group)
		}
	}); stopped != nil || err != nil {
		return group, errors.Join(stopped, err)
	}
	return n.awaitMaster(ctx, group)
}

// handOver is safe without the yield, which only spares the writes in flight from failing.
func (n *Node) handOver(ctx context.Context, from controller.Report, to string) (group controller.Group, err error) {
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	resume, err := n.cfg.Replica.Yield(ctx)
	if err != nil {
		return group, fmt.Errorf("waiting for the followers to have every write: %w", err)
	}
	if err = n.askLeader(ctx, func(leader string) (err error) {
		group, err = n.client.Transfer(ctx, leader, from, to)
		return err
	}); err != nil {
		resume()
	}
	return group, err
}

func (n *Node) awaitMaster(ctx context.Context, elected controller.Group) (controller.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, takeoverTimeout)
	defer cancel()
	for {
		s, err := n.look(nil)
		switch {
		case err != nil:
			return elected, err
		case s.serving && s.group.Epoch == elected.Epoch:
			return s.group, nil
		case s.group.Epoch != elected.Epoch || s.leaderless >= leaderGrace && s.identity.Leaving || !wait.For(ctx, hurriedInterval):
			return elected, fmt.Errorf("%s was elected, but has not started to serve; see `apogee cluster status`", elected.Master)
		}
	}
}

// Leave keeps the node from being elected, and has a master transfer first.
func (n *Node) Leave() {
	if _, err := n.look(func(s *standing) { s.identity.Leaving = true }); err != nil {
		return
	}
	n.actor.Send(replicaChanged{})
	group, err := n.Transfer(n.ctx, "")
	deadline := time.Now().Add(leavePatience)
	for group.Master == "" && !errors.Is(err, ErrNotMaster) && time.Now().Before(deadline) && wait.For(n.ctx, controller.ReportInterval) {
		group, err = n.Transfer(n.ctx, "")
	}
	switch {
	case err == nil:
		n.cfg.Log.Info().Str("master", group.Master).Msg("transferred mastership before stopping")
	case !errors.Is(err, ErrNotMaster):
		n.cfg.Log.Warn().Err(err).Msg("stopping without a new master in place")
	}
	time.Sleep(lingerTime)
}
