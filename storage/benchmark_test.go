package storage_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/disk"
)

const messagesPerBatch = 100

func newBenchOnDisk(b *testing.B) *bench {
	s := newBench(b, disk.OS{}, b.TempDir())
	s.o.SegmentSize, s.o.CheckpointBytes = 1<<30, 128<<20
	s.mustOpen().commit(putTopic(nil, "orders"))
	return s
}

// usualBatch has bodies of 1 KiB and the properties of a Java client's messages.
func (b *bench) usualBatch(entries []byte, properties []record.Properties) []byte {
	var body [1024]byte
	topic := b.Topics.Named("orders")
	for i, p := range properties {
		entries = topic.AppendMessage(entries, record.Message{QueueID: int32(i % 2), Body: body[:], Properties: p})
	}
	return entries
}

func usualProperties() (all []record.Properties) {
	for i := range messagesPerBatch {
		all = append(all, fmt.Appendf(nil, "UNIQ_KEY\x01%032X\x02WAIT\x01true\x02TAGS\x01paid\x02CLUSTER\x01DefaultCluster\x02MSG_REGION\x01DefaultRegion\x02", i))
	}
	return all
}

// BenchmarkStagesOfASend times each stage alone. Encoding runs on the event loops, side by side; stamping and writing
// are all that is serial in the writer; applying is serial in dispatch.
func BenchmarkStagesOfASend(b *testing.B) {
	s, properties := newBenchOnDisk(b), usualProperties()
	appender, spent, since := s.Appender(), map[string]time.Duration{}, time.Now()
	lap := func(stage string) {
		spent[stage] += time.Since(since)
		since = time.Now()
	}
	var entries []byte
	b.ReportAllocs()
	for b.Loop() {
		since = time.Now()
		entries = s.usualBatch(entries[:0], properties)
		lap("encode")
		if !appender.HasRoom(len(entries), true) {
			require.NoError(b, appender.MakeRoom(len(entries), true))
		}
		appender.Add(entries, 0)
		lap("stamp")
		batch, err := appender.Write()
		require.NoError(b, err)
		lap("write")
		_, err = s.Apply(batch)
		require.NoError(b, err)
		lap("apply")
		if s.CheckpointDue() {
			require.NoError(b, s.Sync())
			s.checkpoint()
		}
	}
	for stage, d := range spent {
		b.ReportMetric(float64(d)/float64(b.N*messagesPerBatch), stage+"-ns/msg")
	}
}

func BenchmarkFetchOf32(b *testing.B) {
	s := newBenchOnDisk(b)
	for range 500 {
		require.NoError(b, s.write(s.usualBatch(nil, usualProperties()), false))
	}
	queue, err := s.Queue(s.Topics.Named("orders").ID, 0)
	require.NoError(b, err)
	buf := make([]byte, 64<<10)
	b.ReportAllocs()
	for from := int64(0); b.Loop(); {
		fetch, err := queue.Fetch(from, 32, len(buf), nil)
		require.NoError(b, err)
		_, err = fetch.Read(buf, 32)
		require.NoError(b, err)
		from = fetch.Next % queue.Next
		fetch.Release()
	}
}
