package routes

import (
	"net"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Limits on a table.
const (
	MaxBrokerGroups = 1024
	MaxGroupMembers = 32
	MaxRoutes       = 2_000_000 // a topic counts once for each group that has it
	MaxNameSize     = 255       // of a topic, cluster, broker or address, in bytes
)

// Check refuses a registration that no table would take. It needs no table, and its time grows with the topics.
func (r *Registration) Check() error {
	for what, name := range map[string]string{"clusterName": r.Cluster, "brokerName": r.Name, "brokerAddr": r.Addr, "haServerAddr": r.HAAddr} {
		if len(name) > MaxNameSize {
			return remoting.Errorf(remoting.InvalidParameter, "%s has %d bytes, over the limit of %d", what, len(name), MaxNameSize)
		}
	}
	// The Go client cuts addresses out of a route by hand, and would misread any that needs escaping.
	unsafe := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`,"\{}<>&`, c) }
	if _, _, err := net.SplitHostPort(r.Addr); err != nil || strings.ContainsFunc(r.Addr, unsafe) {
		return remoting.Errorf(remoting.InvalidParameter, "brokerAddr %q is not host:port", r.Addr)
	}
	if r.ID < 0 || r.Expiry < 0 {
		return remoting.Errorf(remoting.InvalidParameter, "brokerId and heartbeatTimeoutMillis cannot be negative")
	}
	for topic, queues := range r.Topics {
		if err := checkTopic(topic, queues); err != nil {
			return err
		}
	}
	return nil
}

// checkTopic is laxer than a broker: RocketMQ makes topics of its cluster's and its own name, whatever they hold.
func checkTopic(name string, q remoting.Queues) error {
	if name == "" || len(name) > MaxNameSize {
		return remoting.Errorf(remoting.InvalidParameter, "a topic name has 1 to %d bytes, not %d", MaxNameSize, len(name))
	}
	if q.Read < 0 || q.Write < 0 {
		return remoting.Errorf(remoting.InvalidParameter, "topic %q has a negative number of queues", name)
	}
	return nil
}

func (t *Table) checkRegistration(g *group, r Registration) error {
	holder := g.members[r.ID]
	switch {
	case len(g.members) == 0 && len(t.groups) >= MaxBrokerGroups:
		return remoting.Errorf(remoting.SystemError, "the name server has reached its limit of %d broker groups", MaxBrokerGroups)
	case holder == nil && len(g.members) >= MaxGroupMembers:
		return remoting.Errorf(remoting.SystemError, "broker group %q has reached its limit of %d members", g.name, MaxGroupMembers)
	case holder != nil && holder.Addr != r.Addr && holder.version.StateVersion > r.Version.StateVersion:
		return remoting.Errorf(remoting.SystemError, "id %d of broker group %q belongs to %s, whose state is newer", r.ID, g.name, holder.Addr)
	case r.ID == remoting.MasterID && r.Version.StateVersion < g.epoch:
		return remoting.Errorf(remoting.SystemError, "broker group %q has had a master whose state is newer, in epoch %d", g.name, g.epoch)
	}
	added := 0
	for topic := range r.Topics {
		if _, exists := g.topics[topic]; !exists {
			added++
		}
	}
	return t.checkRoom(added)
}

func (t *Table) checkRoom(added int) error {
	routes := added
	for _, g := range t.groups {
		routes += len(g.topics)
	}
	if routes > MaxRoutes {
		return remoting.Errorf(remoting.SystemError, "the name server has reached its limit of %d topics, counted once for each broker group", MaxRoutes)
	}
	return nil
}
