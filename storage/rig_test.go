package storage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/state"
)

// bench drives a store as the log's actors do, from one goroutine.
type bench struct {
	*storage.Store
	t   testing.TB
	o   storage.Options
	now int64
}

func newBench(t testing.TB, files disk.FS, dir string) *bench {
	t.Helper()
	require.NoError(t, files.MakeDir(dir))
	b := &bench{t: t, now: 1_700_000_000_000, o: storage.Options{
		FS: files, Dir: dir, SegmentSize: 4 << 10, ReserveSize: 1 << 10, CheckpointBytes: 3 << 10,
	}}
	t.Cleanup(b.close)
	return b
}

func (b *bench) close() {
	if b.Store != nil {
		require.NoError(b.t, b.Close())
		b.Store = nil
	}
}

// open opens the store, after closing it as kill -9 would.
func (b *bench) open() (err error) {
	b.close()
	b.Store, err = storage.Open(b.o)
	return err
}

func (b *bench) mustOpen() *bench {
	b.t.Helper()
	require.NoError(b.t, b.open())
	return b
}

// write stores and applies one batch, which is synced only on request.
func (b *bench) write(entries []byte, sync bool) error {
	appender := b.Appender()
	if !appender.HasRoom(len(entries), true) {
		if err := appender.MakeRoom(len(entries), true); err != nil {
			return err
		}
	}
	b.now += 10
	appender.Add(entries, b.now)
	batch, err := appender.Write()
	if err == nil && sync {
		err = b.Sync()
	}
	if err == nil {
		_, err = b.Apply(batch)
	}
	return err
}

func (b *bench) commit(entries []byte) {
	b.t.Helper()
	require.NoError(b.t, b.write(entries, true))
}

func (b *bench) checkpoint() {
	b.t.Helper()
	require.NoError(b.t, b.Save(b.Checkpoint()))
}

func (b *bench) end() int64 {
	_, end := b.Extent()
	return end
}

func putTopic(dst []byte, name string) []byte {
	return state.AppendPutTopic(dst, remoting.TopicConfig{Name: name, ReadQueues: 2, WriteQueues: 2, Perm: remoting.PermRead}, false)
}

// message has the first letter of its body for a key.
func message(dst []byte, topic *state.Topic, queue int32, body string) []byte {
	properties := record.Properties(nil).Add(record.PropertyKeys, []byte(body[:1]))
	return topic.AppendMessage(dst, record.Message{QueueID: queue, Body: []byte(body), Properties: properties})
}

// send stores bodies in queue 0, as one batch.
func (b *bench) send(topic string, bodies ...string) {
	b.t.Helper()
	var entries []byte
	for _, body := range bodies {
		entries = message(entries, b.Topics.Named(topic), 0, body)
	}
	b.commit(entries)
}

// read pulls a queue to its end, and returns "offset:body" for each message up to the first error.
func (b *bench) read(topicID uint32, queueID int32) (messages []string, err error) {
	q, err := b.Queue(topicID, queueID)
	for offset := q.Min; err == nil && offset < q.Next; {
		var fetch *storage.Fetch
		if fetch, err = q.Fetch(offset, 5, 1<<20, nil); err != nil {
			break
		}
		var records []byte
		for records, err = fetch.Read(make([]byte, fetch.Size), 5); len(records) > 0; {
			r := record.At(records)
			messages, records = append(messages, fmt.Sprintf("%d:%s", r.QueueOffset(), r.Body())), records[len(r):]
		}
		offset = fetch.Next
		fetch.Release()
	}
	return messages, err
}

// messages requires queue 0 of a topic to be readable.
func (b *bench) messages(topic string) []string {
	b.t.Helper()
	require.NotNil(b.t, b.Topics.Named(topic), "topic %s", topic)
	messages, err := b.read(b.Topics.Named(topic).ID, 0)
	require.NoError(b.t, err)
	return messages
}
