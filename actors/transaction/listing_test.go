package transaction

import (
	"net/netip"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

func bareBroker(t *testing.T) *broker.Broker {
	files, tree := faultdisk.New(1), supervise.NewTree(zerolog.Nop())
	t.Cleanup(tree.Close)
	require.NoError(t, files.MakeDir("/store"))
	j, err := journal.Start(tree, journal.Options{
		FS: files, Dir: "/store", SegmentSize: 64 << 10, CheckpointBytes: 1 << 20, SyncFlush: true,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, j.Close()) })
	return broker.New(settings.DefaultIn(t.TempDir()), netip.AddrPort{}, tree, j, zerolog.Nop())
}

func TestToolsSeeTheOldestUndecidedTransactions(t *testing.T) {
	b := bareBroker(t)
	require.NoError(t, b.Journal.Commit(state.AppendPutTopic(nil, remoting.NewTopicConfig("orders", 1), false)))
	var ids []int64
	for _, key := range []string{"settled", "abandoned", "checked", "new", "newest"} {
		half := entry.Entry(entry.AppendRecord(nil, entry.Half, b.Journal.Store().Topics.Named("orders").ID, &record.Message{
			BornTime: 7, Properties: record.Properties{}.With(record.PropertyProducerGroup, "shop").With(record.PropertyUniqKey, key),
		}, nil, nil))
		require.NoError(t, b.Journal.Commit(half))
		ids = append(ids, half.Record().Position())
	}
	for i, kind := range []entry.Kind{entry.TransactionsSettled, entry.TransactionsAbandoned, entry.TransactionsChecked} {
		require.NoError(t, b.Journal.Commit(state.AppendTransactions(nil, kind, ids[i:i+1])))
	}

	undecided, abandoned := b.Journal.Store().Transactions.Count()
	require.Equal(t, [2]int{3, 1}, [2]int{undecided, abandoned})
	require.Equal(t, []Undecided{
		{ID: ids[2], Topic: "orders", Group: "shop", Key: "checked", BornTime: time.UnixMilli(7), Checks: 1},
		{ID: ids[3], Topic: "orders", Group: "shop", Key: "new", BornTime: time.UnixMilli(7)},
	}, Oldest(b, 2))
}

func TestHalfThatARepairVoidedCountsAsLost(t *testing.T) {
	b := bareBroker(t)
	void := entry.Append(nil, entry.Void, 0, make([]byte, 200))
	// A message knows its position, so the void is found just behind one.
	message := entry.AppendRecord(nil, entry.Half, 0, &record.Message{}, nil, nil)
	both := append(message, void...)
	require.NoError(t, b.Journal.Commit(both))
	store := b.Journal.Store().Store
	at, halves := entry.Entry(both).Record().Position()+int64(len(message)), halfReader{store: store}
	require.NoError(t, store.EntryInto(void, at))

	for _, size := range []int{len(void), len(void) / 2} {
		_, err := halves.read(state.Transaction{At: at, Size: int32(size)})
		require.ErrorIs(t, err, errLost)
	}
}
