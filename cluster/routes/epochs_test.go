package routes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

func registerReplica(table *Table, addr string, id, epoch int64) error {
	_, err := table.Register(Registration{
		Cluster: "c", Name: "g", Addr: addr, ID: id,
		Version: remoting.DataVersion{StateVersion: epoch}, Topics: map[string]remoting.Queues{"t": {Read: 1, Write: 1, Perm: remoting.PermRead}},
	}, time.Now())
	return err
}

func routedAddrs(table *Table) map[int64]string {
	route, _ := table.Route("t")
	return route.Brokers[0].Addrs
}

func TestStaleMasterCannotWinTheRouteBack(t *testing.T) {
	var table Table
	require.NoError(t, registerReplica(&table, "a:1", 0, 1))
	require.NoError(t, registerReplica(&table, "c:1", 3, 0))
	require.NoError(t, registerReplica(&table, "b:1", 0, 2))
	require.ErrorContains(t, registerReplica(&table, "a:1", 0, 1), "state is newer")
	require.Equal(t, map[int64]string{0: "b:1", 3: "c:1"}, routedAddrs(&table))

	table.Unregister(Broker{Name: "g", Addr: "b:1"})
	require.ErrorContains(t, registerReplica(&table, "a:1", 0, 1), "state is newer")
	require.Equal(t, map[int64]string{3: "c:1"}, routedAddrs(&table))
}

func TestReplicaStandsInUntilThereIsAMaster(t *testing.T) {
	table := Table{StandIns: true}
	require.NoError(t, registerReplica(&table, "b:1", 1, 0))
	require.Equal(t, map[int64]string{1: "b:1"}, routedAddrs(&table), "a slave with a fixed role passes nothing on")
	require.NoError(t, registerReplica(&table, "a:1", 0, 1))
	table.Unregister(Broker{Name: "g", Addr: "a:1"})
	require.Equal(t, map[int64]string{0: "b:1"}, routedAddrs(&table))

	require.NoError(t, registerReplica(&table, "c:1", 0, 2))
	require.NoError(t, registerReplica(&table, "a:1", 1, 0))
	require.Equal(t, map[int64]string{0: "c:1", 1: "b:1", 2: "a:1"}, routedAddrs(&table))
}
