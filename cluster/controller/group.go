// Package controller decides which replica of each group is its master.
//
// The rules, in group.go and election.go, use no socket and no clock. A [Member] runs them on Raft: the leader
// decides from the replicas' reports, and a decision counts once a majority has stored it. A [Client] is how a replica
// reaches the members. Members and clients are safe for concurrent use.
package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// Group is what the controller has committed about one set of replicas. Its slices and maps are never changed in place.
type Group struct {
	Name     string
	Revision uint64 // rises with every change
	replication.Assignment

	// MasterBoot is the run of the master's process that was elected. A later run may have lost its store.
	MasterBoot uint64
	// Founding marks the group's first epoch, whose master may have a new store.
	Founding bool
	// Reserve is those that an election dropped from the in-sync set, while that set is too small to commit.
	// Nothing has been acknowledged without them, so they may still be elected.
	Reserve []string
	// Members gives the name server of each replica, or "" for one that runs none.
	Members map[string]string
}

// Report is a replica's heartbeat.
type Report struct {
	Node        string // its broker's address
	Group       string
	ReplicaAddr string
	NameServer  string
	Boot        uint64
	MinInSync   int
	Leaving     bool // it is shutting down
	replication.Status
}

// MayLead tells whether a replica that the group names as master is still the one that was elected.
func (g Group) MayLead(r Report) bool {
	return g.MasterBoot == r.Boot && (g.Founding || !r.Suspect)
}

// holders are the replicas that were given every acknowledged byte.
func (g Group) holders() []string { return slices.Concat(g.InSync, g.Reserve) }

// withInSync is the group after its master's proposal. It is false if the proposal is out of date.
func (g Group) withInSync(epoch uint32, version uint64, inSync []string) (Group, bool, error) {
	if g.Epoch != epoch || g.Version != version {
		return g, false, nil
	}
	inSync = slices.Compact(slices.Sorted(slices.Values(inSync)))
	switch {
	case !slices.Contains(inSync, g.Master):
		return g, false, errors.New("the in-sync set must hold the master")
	case len(inSync) < min(g.MinInSync, len(g.InSync)):
		return g, false, fmt.Errorf("the in-sync set may not shrink below minInSyncReplicas=%d", g.MinInSync)
	}
	g.Version++
	g.setInSync(inSync)
	return g, true, nil
}

func (g *Group) setInSync(inSync []string) {
	former := g.holders()
	g.InSync, g.Reserve = inSync, nil
	if len(inSync) < g.MinInSync {
		g.Reserve = slices.DeleteFunc(former, func(node string) bool { return slices.Contains(inSync, node) })
	}
}

// withMembers is the group with the replicas that report. It is false if they are all known.
func (g Group) withMembers(reports map[string]Heard) (Group, bool) {
	members := map[string]string{}
	maps.Copy(members, g.Members)
	for node, r := range reports {
		if r.alive() {
			members[node] = r.NameServer
		}
	}
	changed := !maps.Equal(members, g.Members)
	g.Members = members
	return g, changed
}

// without is the group with a dead replica forgotten. One that is in sync goes only from a group that is all down.
func (g Group) without(node string, reports map[string]Heard) (Group, error) {
	isNode := func(other string) bool { return other == node }
	if slices.Contains(g.InSync, node) && slices.ContainsFunc(slices.Collect(maps.Values(reports)), Heard.alive) {
		return g, fmt.Errorf("%s is still in the in-sync set of %s; it leaves that once another replica has taken its place", node, g.Name)
	}
	g.Reserve, g.Members = slices.DeleteFunc(slices.Clone(g.Reserve), isNode), maps.Clone(g.Members)
	delete(g.Members, node)
	return g, nil
}
