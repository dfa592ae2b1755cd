package controller

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// review gives the group's next state and the reason for it, or no reason if it is to stay as it is.
// The error says why it needs a master and cannot have one.
func (g Group) review(reports map[string]Heard) (next Group, reason string, err error) {
	if g.Epoch == 0 {
		return g.found(reports)
	}
	candidates := g.candidates(reports)
	switch master, isMember := reports[g.Master]; {
	case master.Silence >= DeadAfter || !isMember:
		reason = "the master is silent"
	case master.Node == "":
		return g, "", nil
	case !g.MayLead(master.Report) || master.NeedsEpoch && master.Epoch == g.Epoch:
		reason = "the master has restarted"
	case master.NotServing >= stuckAfter && master.Epoch == g.Epoch:
		if candidates = except(candidates, g.Master); len(candidates) == 0 {
			return g, "", nil
		}
		reason = "the master is stuck"
	default:
		return g.withoutLeavers(reports)
	}
	if len(candidates) == 0 {
		return g, "", fmt.Errorf("%s, and no replica that is sure to hold every acknowledged message is up; it needs one of %s, with its store",
			reason, strings.Join(g.holders(), ", "))
	}
	return g.elect(g.best(candidates), reports), reason, nil
}

// withoutLeavers spares the master the second for which it would wait for a follower that is shutting down.
func (g Group) withoutLeavers(reports map[string]Heard) (Group, string, error) {
	staying := slices.DeleteFunc(slices.Clone(g.InSync), func(node string) bool { return node != g.Master && reports[node].Leaving })
	if len(staying) == len(g.InSync) || len(staying) < g.MinInSync {
		return g, "", nil
	}
	g.Version++ // which also voids any proposal under way
	g.setInSync(staying)
	return g, "a follower is stopping", nil
}

// found elects a new group's first master. If any replica brings a log, it is the one that brings most of it.
func (g Group) found(reports map[string]Heard) (Group, string, error) {
	var all, withLogs []Heard
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		r := reports[node]
		if !r.fit() || r.Known < settleTime {
			return g, "", fmt.Errorf("the group is new, and waits to hear from %s", node)
		}
		if all = append(all, r); !r.Blank {
			withLogs = append(withLogs, r)
		}
	}
	if least := minInSync(reports); len(all) < least {
		return g, "", fmt.Errorf("the group is new and has %d of the %d replicas that minInSyncReplicas asks for", len(all), least)
	}
	for _, r := range withLogs {
		if r.LogID != withLogs[0].LogID {
			return g, "", fmt.Errorf("the stores of %s and %s hold different logs; keep one, and start the other node on an empty store", withLogs[0].Node, r.Node)
		}
	}
	if len(withLogs) > 0 {
		all = withLogs
	}
	next := g.elect(g.best(all), reports)
	next.Founding = true
	return next, "the group is new", nil
}

// transfer hands the group to another replica: the one named, or else the best.
func (g Group) transfer(to string, reports map[string]Heard) (Group, error) {
	candidates := except(g.candidates(reports), g.Master)
	if to != "" {
		if candidates = slices.DeleteFunc(candidates, func(r Heard) bool { return r.Node != to }); len(candidates) == 0 {
			return g, fmt.Errorf("%.200q is not a running follower in the in-sync set of %s", to, g.Name)
		}
	}
	if len(candidates) == 0 {
		return g, errors.New("no follower is running and in sync")
	}
	return g.elect(g.best(candidates), reports), nil
}

func (h Heard) fit() bool { return h.Node != "" && h.Silence < freshWithin && !h.Leaving }

func (g Group) candidates(reports map[string]Heard) (candidates []Heard) {
	for _, node := range g.holders() {
		if r := reports[node]; r.fit() && (!r.Suspect || g.neverServed(r)) {
			candidates = append(candidates, r)
		}
	}
	return candidates
}

// neverServed is true of a founder that has stayed alone: it has acknowledged nothing, so it has lost nothing.
func (g Group) neverServed(r Heard) bool {
	return g.Founding && g.Version == 1 && g.MinInSync > 1 && r.Node == g.Master
}

func except(candidates []Heard, node string) []Heard {
	return slices.DeleteFunc(candidates, func(r Heard) bool { return r.Node == node })
}

// best picks the longest log. A tie goes to the master, whose address the clients have.
func (g Group) best(candidates []Heard) Heard {
	isMaster := func(r Heard) int {
		if r.Node == g.Master {
			return 1
		}
		return 0
	}
	return slices.MaxFunc(candidates, func(a, b Heard) int {
		return cmp.Or(cmp.Compare(a.LogEpoch, b.LogEpoch), cmp.Compare(a.End, b.End), isMaster(a)-isMaster(b))
	})
}

// elect starts an epoch. The in-sync set keeps only those that the new master will not have to wait for.
func (g Group) elect(master Heard, reports map[string]Heard) Group {
	inSync := []string{master.Node}
	for _, node := range g.InSync {
		if r := reports[node]; node != master.Node && r.alive() && !r.Suspect && !r.Leaving {
			inSync = append(inSync, node)
		}
	}
	slices.Sort(inSync)
	g.Founding = g.neverServed(master)
	for _, r := range reports {
		g.Epoch = max(g.Epoch, r.LogEpoch)
	}
	g.Epoch, g.Version, g.MinInSync = g.Epoch+1, 1, minInSync(reports)
	g.Master, g.MasterAddr, g.MasterBoot = master.Node, master.ReplicaAddr, master.Boot
	g.setInSync(inSync)
	return g
}

// minInSync is the strictest setting among the replicas.
func minInSync(reports map[string]Heard) int {
	least := 1
	for _, r := range reports {
		least = max(least, r.MinInSync)
	}
	return least
}
