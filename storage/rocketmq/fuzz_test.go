package rocketmq_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/rocketmq"
)

// order checks that records come one after another, and decodes each in every way.
type order struct {
	t   *testing.T
	end int64
}

func (o *order) Record(r record.Record) error {
	require.GreaterOrEqual(o.t, r.Position(), o.end)
	o.end = r.Position() + int64(len(r))
	_, _ = rocketmq.ReadPopNote(r)
	for range rocketmq.Decided(r) {
		continue
	}
	return nil
}

func (o *order) Gap(gap rocketmq.Gap) { require.True(o.t, gap.AtEnd || gap.Size > 0, "%+v", gap) }

func (o *order) Progress(done, total int64) error {
	require.LessOrEqual(o.t, done, total)
	return nil
}

func FuzzStore(f *testing.F) {
	pop := record.Message{Topic: []byte("t"), Body: []byte(`{"n":2,"d":[0]}`), Properties: record.Properties("TAGS\x01ck")}
	f.Add(append(pop.Append(nil), "\x00\x00\x00\x08\xCB\xD4\x31\x94"...), make([]byte, 40), []byte(`{"offsetTable":{"t@g":{0:1}}}`))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, log, queue, table []byte) {
		for name, data := range map[string][]byte{
			"commitlog/00000000000000000000": log, "consumequeue/t/0/00000000000000000000": queue, "config/timercheck": queue,
			"config/topics.json": []byte(`{"topicConfigTable":{"t":{}}}`), "config/consumerOffset.json": table, "config/subscriptionGroup.json": table,
		} {
			path := filepath.Join(dir, name)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, data, 0o600))
		}
		store, err := rocketmq.Open(dir)
		if err != nil {
			require.ErrorContains(t, err, "is damaged")
			return
		}
		defer store.Close()
		o := &order{t: t}
		require.NoError(t, store.Scan(o))
		require.LessOrEqual(t, o.end, int64(len(log)))
	})
}
