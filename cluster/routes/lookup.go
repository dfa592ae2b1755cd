package routes

import (
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Route finds a topic's queues, in the order of their brokers' names.
//
// A retry topic that no broker has yet is promised on every master. A new consumer asks for it before
// the heartbeat that creates it, and would not ask again for 30 s.
func (t *Table) Route(topic string) (route remoting.TopicRoute, found bool) {
	route.FilterServers = map[string][]string{}
	for _, g := range t.groups {
		if queues, has := g.topics[topic]; has {
			t.addTo(&route, g, queues)
		}
	}
	if group, isRetry := strings.CutPrefix(topic, remoting.RetryPrefix); route.Queues == nil && isRetry && remoting.CheckGroupName(group) == nil {
		for _, g := range t.groups {
			if t.routed(g).Addrs[remoting.MasterID] != "" {
				t.addTo(&route, g, remoting.Queues{Read: 1, Write: 1, Perm: remoting.PermRead | remoting.PermWrite})
			}
		}
	}
	return route, route.Queues != nil
}

func (t *Table) addTo(route *remoting.TopicRoute, g *group, queues remoting.Queues) {
	if g.writeWiped || g.actingMaster && g.members[remoting.MasterID] == nil {
		queues.Perm &^= remoting.PermWrite
	}
	route.Queues, route.Brokers = append(route.Queues, queues.On(g.name)), append(route.Brokers, t.routed(g))
}

// routed is a group as clients are told of it.
func (t *Table) routed(g *group) remoting.BrokerData {
	data := g.data()
	if t.StandIns && (g.epoch > 0 || g.name == t.OwnGroup) && g.members[remoting.MasterID] == nil {
		// The one heard from last is the least likely to be dead or cut off.
		standIn := slices.MaxFunc(slices.Collect(maps.Values(g.members)), func(a, b *member) int { return a.seenAt.Compare(b.seenAt) })
		delete(data.Addrs, standIn.ID)
		data.Addrs[remoting.MasterID] = standIn.Addr
	}
	return data
}

func (g *group) data() remoting.BrokerData {
	addrs := make(map[int64]string, len(g.members))
	for id, m := range g.members {
		addrs[id] = m.Addr
	}
	return remoting.BrokerData{Cluster: g.cluster, Name: g.name, Addrs: addrs, ActingMaster: g.actingMaster}
}

// Members gives a group's addresses by broker id; none if it is unknown.
func (t *Table) Members(brokerName string) map[int64]string {
	if _, g := t.find(brokerName); g != nil {
		return g.data().Addrs
	}
	return map[int64]string{}
}

// ClusterInfo lists every group.
func (t *Table) ClusterInfo() remoting.ClusterInfo {
	info := remoting.ClusterInfo{Brokers: map[string]remoting.BrokerData{}, Clusters: map[string][]string{}}
	for _, g := range t.groups {
		info.Brokers[g.name] = g.data()
		info.Clusters[g.cluster] = append(info.Clusters[g.cluster], g.name)
	}
	return info
}

// Topics lists the topics of a cluster, or of all if that is "": unsorted, and once for each group that has them.
func (t *Table) Topics(cluster string) remoting.TopicList {
	list := remoting.TopicList{Topics: []string{}}
	for _, g := range t.groups {
		if cluster == "" || cluster == g.cluster {
			list.Topics = slices.AppendSeq(slices.Grow(list.Topics, len(g.topics)), maps.Keys(g.topics))
		}
	}
	return list
}

// SystemTopics lists, like [Table.Topics], those named after clusters and groups, with a broker to ask for the rest.
func (t *Table) SystemTopics() remoting.TopicList {
	list := remoting.TopicList{Topics: []string{}}
	for _, g := range t.groups {
		list.Topics = append(list.Topics, g.cluster, g.name)
	}
	if len(t.groups) > 0 {
		list.BrokerAddr = t.groups[0].first().Addr
	}
	return list
}
