package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// NoMajority says why a node that hears from no leader refuses writes.
func NoMajority(peers []string) string {
	return fmt.Sprintf("the controller has no majority: this node needs %d of the peers %s to be up and in reach", len(peers)/2+1, strings.Join(peers, ", "))
}

func (m *Member) hear(r Report) View {
	m.mu.Lock()
	m.roster.hear(r)
	view := View{Problem: m.waiting}
	m.mu.Unlock()
	if view.Peers, view.Leading = m.peers(), m.leading(); !view.Leading {
		return view
	}
	view.Group, view.NameServers = m.groups.get(r.Group), slices.Clone(view.Peers)
	view.Serving, view.Problem = view.Group.health(m.reports(view.Group))
	for _, g := range m.groups.all() {
		view.NameServers = slices.AppendSeq(view.NameServers, maps.Values(g.Members))
	}
	view.NameServers = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(view.NameServers))), func(addr string) bool { return addr == "" })
	return view
}

// health tells whether the group has a master at work, and what keeps it from taking writes.
func (g Group) health(reports map[string]Heard) (serving bool, problem string) {
	if _, _, err := g.review(reports); err != nil {
		return false, err.Error()
	}
	master := reports[g.Master]
	if master.alive() && master.Serving && master.Epoch == g.Epoch {
		return true, master.Problem
	}
	return false, cmp.Or(master.Problem, "a new master is taking over")
}

func (m *Member) status() remoting.ClusterStatus {
	status := remoting.ClusterStatus{Peers: m.peers(), Groups: []remoting.GroupStatus{}}
	if len(status.Peers) == 0 {
		status.Peers = m.cfg.Peers
	}
	if m.leading() {
		status.Leader = m.cfg.Self
	} else {
		m.mu.Lock()
		status.Problem = cmp.Or(m.waiting, NoMajority(status.Peers))
		m.mu.Unlock()
	}
	for _, name := range m.groupNames() {
		g := m.groups.get(name)
		if reports := m.reports(g); len(reports) > 0 {
			group := g.status(reports)
			if status.Leader == "" {
				group.Writable, group.Problem = false, ""
			}
			status.Groups = append(status.Groups, group)
		}
	}
	return status
}

func (g Group) status(reports map[string]Heard) remoting.GroupStatus {
	serving, problem := g.health(reports)
	status := remoting.GroupStatus{
		Name: g.Name, Master: g.Master, Epoch: g.Epoch, InSync: append([]string{}, g.InSync...), MinInSync: cmp.Or(g.MinInSync, minInSync(reports)),
		Writable: serving && problem == "", Problem: problem,
	}
	master := reports[g.Master]
	for _, node := range slices.Sorted(maps.Keys(reports)) {
		r := reports[node]
		replica := remoting.ReplicaStatus{
			Node: node, NameServer: cmp.Or(r.NameServer, g.Members[node]), Role: remoting.RoleDown,
			InSync: slices.Contains(g.InSync, node), End: r.End, Lag: max(0, master.End-r.End),
		}
		if r.alive() {
			replica.Role, replica.Problem = string(r.Role), r.Problem
		}
		// The master's own figures are from one moment.
		if at := slices.IndexFunc(master.Followers, func(p replication.Progress) bool { return p.Node == node && p.Connected }); at >= 0 && serving {
			replica.End, replica.Lag = master.Followers[at].End, master.Followers[at].Lag
		}
		status.Replicas = append(status.Replicas, replica)
	}
	return status
}
