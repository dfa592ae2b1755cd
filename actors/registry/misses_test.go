package registry

import (
	"net/netip"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/refusals"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/routes"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestTopicThatAppearsAfterItsMissIsNoRefusal(t *testing.T) {
	tree, list := supervise.NewTree(zerolog.Nop()), refusals.New(zerolog.Nop())
	defer tree.Close()
	r, err := Start(tree, settings.DefaultIn(t.TempDir()), zerolog.Nop())
	require.NoError(t, err)
	defer r.Close()
	r.ReportTo(list)
	require.NoError(t, supervise.Do(r.keeper, func(k *keeper) error {
		if _, err := k.table.Register(routes.Registration{Cluster: "c", Name: "b", Addr: "127.0.0.1:1"}, time.Now()); err != nil {
			return err
		}
		return k.table.PutTopic("made", []remoting.QueueData{{BrokerName: "b"}})
	}))
	r.misses.waiting = []miss{{"made", netip.AddrPort{}}, {"MADE", netip.AddrPort{}}}
	r.reportMisses()
	require.Len(t, list.Recent(), 1)
	require.Equal(t, `no broker has topic "MADE"; the nearest is made`, list.Recent()[0].Cause)
}
