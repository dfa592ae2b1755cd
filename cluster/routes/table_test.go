package routes

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

var start = time.Unix(1_700_000_000, 0)

func registration(name string, id int64, topics ...string) Registration {
	r := Registration{Cluster: "c", Name: name, ID: id, Addr: fmt.Sprintf("%s:%d", name, id), Conn: uint64(id) + 1}
	r.Topics = map[string]remoting.Queues{}
	for _, topic := range topics {
		r.Topics[topic] = remoting.Queues{Read: 4, Write: 4, Perm: 6}
	}
	return r
}

func register(t *testing.T, table *Table, registrations ...Registration) {
	t.Helper()
	for _, r := range registrations {
		require.NoError(t, r.Check())
		_, err := table.Register(r, start)
		require.NoError(t, err)
	}
}

// perms gives a topic's permission on each broker group.
func perms(table *Table, topic string) map[string]int32 {
	route, _ := table.Route(topic)
	all := map[string]int32{}
	for _, q := range route.Queues {
		all[q.BrokerName] = q.Perm
	}
	return all
}

func TestSilentBrokersExpire(t *testing.T) {
	var table Table
	a, b := registration("a", 0, "t"), registration("b", 0, "t")
	register(t, &table, a, b)
	table.Heartbeat(b.Broker, start.Add(time.Minute))
	gone, next := table.Expire(start.Add(119 * time.Second))
	require.Empty(t, gone)
	require.Equal(t, start.Add(120*time.Second), next)
	gone, next = table.Expire(next)
	require.Equal(t, []Broker{a.Broker}, gone)
	require.Equal(t, start.Add(180*time.Second), next)
	require.Equal(t, map[string]int32{"b": 6}, perms(&table, "t"))
}

func TestRoutesFollowTheMasterAndOutliveIt(t *testing.T) {
	var table Table
	master, slave := registration("a", 0, "t"), registration("a", 1, "stale")
	register(t, &table, master, slave)
	require.Equal(t, []string{"t"}, table.Topics("").Topics)
	table.Disconnect(master.Conn)
	require.Equal(t, map[int64]string{1: "a:1"}, table.Members("a"))
	require.Len(t, perms(&table, "t"), 1)
	require.Empty(t, perms(&table, "%RETRY%g"), "no master could create it")

	slave.ID, slave.Version.StateVersion = 0, 2
	register(t, &table, slave)
	require.Equal(t, map[int64]string{0: "a:1"}, table.Members("a"))
	_, err := table.Register(master, start)
	require.ErrorContains(t, err, "newer", "the deposed master")
	table.Unregister(slave.Broker)
	require.Empty(t, table.ClusterInfo().Clusters)
}

func TestAnOldConnectionClosingSparesTheBroker(t *testing.T) {
	var table Table
	before, after := registration("a", 0, "t"), registration("a", 0, "t")
	after.Conn = 9
	register(t, &table, before, after)
	require.Empty(t, table.Disconnect(before.Conn))
}

func TestOnlyACompleteRegistrationDropsTopics(t *testing.T) {
	var table Table
	register(t, &table, registration("a", 0, "t"), registration("a", 0, "u"))
	require.ElementsMatch(t, []string{"t", "u"}, table.Topics("c").Topics)
	complete := registration("a", 0, "v")
	complete.Complete = true
	register(t, &table, complete)
	require.Equal(t, []string{"v"}, table.Topics("c").Topics)
}

func TestAWipeLastsUntilTheMasterIsBack(t *testing.T) {
	var table Table
	r := registration("a", 0, "t")
	register(t, &table, r, registration("b", 0, "t"))
	require.Equal(t, 1, table.SetWritable("a", false))
	register(t, &table, r)
	require.Equal(t, map[string]int32{"a": 4, "b": 6}, perms(&table, "t"))
	r.Conn++
	register(t, &table, r)
	require.Equal(t, map[string]int32{"a": 6, "b": 6}, perms(&table, "t"))
}

func TestDeletionKeepsToItsCluster(t *testing.T) {
	var table Table
	a, other := registration("a", 0, "t"), registration("b", 0, "t")
	other.Cluster = "other"
	register(t, &table, a, other)
	table.DeleteTopic("t", "c")
	require.Equal(t, map[string]int32{"b": 6}, perms(&table, "t"))
	_, _, current := table.Heartbeat(a.Broker, start)
	require.False(t, current)
}

func TestLimitsAreNamed(t *testing.T) {
	var table Table
	for i := range MaxBrokerGroups {
		register(t, &table, registration(fmt.Sprint("b", i), 0))
	}
	for id := range int64(MaxGroupMembers) {
		register(t, &table, registration("b0", id))
	}
	_, err := table.Register(registration("more", 0), start)
	require.ErrorContains(t, err, "1024 broker groups")
	_, err = table.Register(registration("b0", MaxGroupMembers), start)
	require.ErrorContains(t, err, "32 members")

	shared := map[string]remoting.Queues{}
	for i := range MaxRoutes / 1000 {
		shared[fmt.Sprint(i)] = remoting.Queues{}
	}
	for _, g := range table.groups[:1000] {
		g.topics = shared
	}
	require.NoError(t, table.PutTopic("0", []remoting.QueueData{{BrokerName: "b0"}}), "a change takes no room")
	require.ErrorContains(t, table.PutTopic("more", []remoting.QueueData{{BrokerName: "b0"}}), "2000000 topics")
	_, err = table.Register(registration("b0", 0, "more"), start)
	require.ErrorContains(t, err, "2000000 topics")
}
