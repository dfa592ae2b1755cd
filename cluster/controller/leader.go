package controller

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/apogee-mq/apogee/cluster/wait"
)

func (m *Member) leading() bool {
	return m.raft.State() == raft.Leader && m.readyTerm.Load() == m.raft.CurrentTerm()
}

func (m *Member) lead() {
	for wait.For(m.ctx, ReportInterval/2) {
		if term := m.raft.CurrentTerm(); m.raft.State() == raft.Leader && m.readyTerm.Load() != term && m.await(m.raft.Barrier(CallTimeout)) == nil {
			m.readyTerm.Store(term)
			m.cfg.Log.Info().Uint64("term", term).Msg("this node leads the controller")
		}
		if !m.leading() {
			continue
		}
		for _, name := range m.groupNames() {
			if err := m.review(name); err != nil {
				m.faults.Warn().Err(err).Str("group", name).Msg("the controller could not commit a decision")
			}
		}
	}
}

func (m *Member) groupNames() []string {
	names := slices.Collect(maps.Keys(m.groups.all()))
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(m.roster.groups)))))
}

// reports gives what has been heard from a group's members, and from any that are about to become one.
func (m *Member) reports(g Group) map[string]Heard {
	m.mu.Lock()
	defer m.mu.Unlock()
	reports := m.roster.of(g)
	maps.DeleteFunc(reports, func(node string, h Heard) bool {
		_, isMember := g.Members[node]
		return !isMember && !h.alive()
	})
	return reports
}

func (m *Member) review(name string) error {
	m.deciding.Lock()
	defer m.deciding.Unlock()
	g := m.groups.get(name)
	reports := m.reports(g)
	g, grew := g.withMembers(reports)
	next, reason, _ := g.review(reports) // views and the status tell of the obstacle
	if reason == "" && !grew {
		return nil
	}
	next, err := m.commit(next)
	if err == nil && reason != "" {
		m.logDecision(next, reason)
	}
	return err
}

func (m *Member) logDecision(g Group, reason string) {
	m.cfg.Log.Info().Str("group", g.Name).Str("master", g.Master).Uint32("epoch", g.Epoch).Strs("inSync", g.InSync).
		Str("cause", reason).Msg("the controller changed a group")
}

// commit stores the next revision of a group, unless another has been stored since it was read.
func (m *Member) commit(g Group) (Group, error) {
	g.Revision++
	data, err := json.Marshal(g)
	if err != nil {
		return g, err
	}
	future := m.raft.Apply(data, CallTimeout)
	if err := m.await(future); err != nil {
		return g, fmt.Errorf("a majority of the controller's peers did not confirm the change: %w", err)
	}
	err, _ = future.Response().(error)
	return g, err
}

func (m *Member) propose(p proposal) (Group, error) {
	m.deciding.Lock()
	defer m.deciding.Unlock()
	if !m.leading() {
		return Group{}, ErrNotLeader
	}
	g, current, err := m.groups.get(p.Group).withInSync(p.Epoch, p.Version, p.InSync)
	if !current {
		return g, err
	}
	return m.commit(g)
}

func (m *Member) transfer(h handover) (Group, error) {
	m.deciding.Lock()
	defer m.deciding.Unlock()
	if !m.leading() {
		return Group{}, ErrNotLeader
	}
	g := m.groups.get(h.From.Group)
	if g.Master != h.From.Node || g.Epoch != h.From.Epoch {
		return g, errOvertaken
	}
	reports := m.reports(g)
	reports[h.From.Node] = Heard{Report: h.From}
	g, err := g.transfer(h.To, reports)
	if err != nil {
		return g, err
	}
	if g, err = m.commit(g); err == nil {
		m.logDecision(g, "the master asked for it")
	}
	return g, err
}
