package hasync

import (
	"context"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// roles is the one goroutine that brings a replica's role in line with its assignment and its store.
type roles struct {
	*Replica
	following *replication.Assignment
	unfollow  func()
	told      replication.Status
}

func (r *roles) run(ctx context.Context) {
	defer func() { r.unfollow() }()
	for {
		var retry <-chan time.Time
		if err := r.reconcile(); err != nil {
			retry = time.After(retryAfter)
		}
		r.report()
		select {
		case <-r.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (r *roles) report() {
	s, old := r.Status(), r.told
	r.told = s
	if s.Role != old.Role || s.Epoch != old.Epoch || s.Serving != old.Serving {
		r.hooks.RoleChanged(s)
	} else if s.NeedsEpoch == old.NeedsEpoch && s.Suspect == old.Suspect {
		return
	}
	r.changed.raise()
}

func (r *roles) reconcile() error {
	r.mu.Lock()
	a, m := r.assignment, r.master
	r.mu.Unlock()
	fixed := r.o.Controller == nil
	leads := fixed && !r.o.Slave || !fixed && a.Master == r.o.Node
	if m != nil && m.generation.Err() == nil && leads && (fixed || a.Epoch == m.epoch) {
		if !fixed {
			m.assign(a)
		}
		return nil
	}
	if m != nil {
		m.end()
	}
	if f := r.following; f != nil && (f.Epoch != a.Epoch || f.Master != a.Master || f.MasterAddr != a.MasterAddr) {
		r.unfollow()
		r.following = nil
	}
	// An epoch is led once. Its master may have lost a tail that followers hold, and would write other bytes in its place.
	g := r.journal.Store()
	spent := leads && !fixed && a.Epoch <= g.Tail().Epoch
	r.mu.Lock()
	r.master, r.inForce, r.needsEpoch = nil, a, spent
	r.mu.Unlock()
	if leads = leads && !spent; g.Err() != nil {
		return g.Err()
	}
	if !fixed && (leads || !g.Follower) {
		if err := r.journal.Reopen(g, !leads, nil); err != nil {
			return err
		}
	}
	if leads {
		return r.startLeading(a)
	}
	if r.follows(a) && r.following == nil {
		r.startFollowing(a)
	}
	return nil
}

func (r *roles) startLeading(a replication.Assignment) error {
	g := r.journal.Store()
	if r.o.Controller == nil {
		a.Epoch = g.Tail().Epoch + 1
	}
	m, err := r.lead(g, a)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.master, r.problem = m, ""
	r.o.Log.Info().Uint32("epoch", a.Epoch).Int64("position", m.start).Msg("this replica is master")
	return nil
}

func (r *roles) startFollowing(a replication.Assignment) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { r.follow(ctx, a) })
	r.following, r.unfollow = &a, func() {
		cancel()
		running.Wait()
	}
}
