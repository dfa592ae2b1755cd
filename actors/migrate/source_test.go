package migrate_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/migrate"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	fileSize = 4 << 10
	logStart = 8 * fileSize // what came before has expired
	epoch    = 1_700_000_000_000
)

// source builds a store as RocketMQ lays it out.
type source struct {
	t      testing.TB
	dir    string
	cfg    settings.Config
	topics map[string]remoting.TopicConfig
	log    []byte
	queues map[string][]byte // by "topic/queue"
	now    int64
}

func newSource(t testing.TB, topics ...string) *source {
	s := &source{
		t: t, dir: t.TempDir(), cfg: settings.DefaultIn(filepath.Join(t.TempDir(), "imported")),
		topics: map[string]remoting.TopicConfig{}, queues: map[string][]byte{}, now: epoch,
	}
	s.cfg.MappedFileSizeCommitLog, s.cfg.DiskReserve = 64<<10, 0
	for _, name := range append(topics, "TBW102", "rmq_sys_wheel_timer", "RMQ_SYS_TRANS_HALF_TOPIC") {
		s.topics[name] = remoting.NewTopicConfig(name, 2)
	}
	s.put("config/subscriptionGroup.json", `{"subscriptionGroupTable":{"g":{"groupName":"g","retryMaxTimes":3}}}`)
	return s
}

func (s *source) put(name, data string) {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(data), 0o600))
}

func (s *source) putNumbers(name string, numbers ...int64) {
	data, err := binary.Append(nil, binary.BigEndian, numbers)
	require.NoError(s.t, err)
	s.put(name, string(data))
}

func (s *source) offsets(table string) {
	s.put("config/consumerOffset.json", `{"offsetTable":{`+table+`}}`)
}

func (s *source) addSlot(queue string, position int64, size int32, tag int64) {
	be := binary.BigEndian
	s.queues[queue] = be.AppendUint64(be.AppendUint32(be.AppendUint64(s.queues[queue], uint64(position)), uint32(size)), uint64(tag))
}

// expired gives a queue messages that are no longer in the log.
func (s *source) expired(queue string, count int) {
	s.addSlot(queue, 0, math.MaxInt32, 0)
	for i := 1; i < count; i++ {
		s.addSlot(queue, int64(i), 100, 0)
	}
}

// message has its body for a unique key, and then the pairs for properties.
func message(topic, body string, pairs ...any) record.Message {
	host := netip.MustParseAddrPort("192.0.2.1:10911")
	m := record.Message{Topic: []byte(topic), Body: []byte(body), BornTime: epoch - 5, BornHost: host, StoreHost: host}
	m.Properties = m.Properties.Add(record.PropertyUniqKey, fmt.Appendf(nil, "%.20s", body))
	for i := 0; i < len(pairs); i += 2 {
		m.Properties = m.Properties.With(pairs[i].(string), fmt.Sprint(pairs[i+1]))
	}
	return m
}

// store appends a message, a millisecond after the last, and returns its bytes in the log.
func (s *source) store(m record.Message, tag ...int64) record.Record {
	r := record.Record(m.Append(nil))
	if room := fileSize - len(s.log)%fileSize; len(r)+8 > room {
		s.log = binary.BigEndian.AppendUint64(s.log, uint64(room)<<32|0xCBD43194)
		s.log = append(s.log, make([]byte, room-8)...)
	}
	queue, position := fmt.Sprintf("%s/%d", m.Topic, m.QueueID), int64(logStart+len(s.log))
	s.now++
	r.Stamp(position, int64(len(s.queues[queue])/20), s.now)
	s.addSlot(queue, position, int32(len(r)), append(tag, 0)[0])
	s.log = append(s.log, r...)
	return s.log[position-logStart:]
}

func (s *source) send(topic string, bodies ...string) {
	for _, body := range bodies {
		s.store(message(topic, body))
	}
}

// spoil changes a byte of a stored record.
func (s *source) spoil(r record.Record, at int) { s.log[r.Position()-logStart+int64(at)] ^= 0x10 }

func (s *source) write() {
	topics, err := json.Marshal(remoting.TopicConfigs{Table: s.topics})
	require.NoError(s.t, err)
	s.put("config/topics.json", string(topics))
	log := append(s.log[:len(s.log):len(s.log)], make([]byte, 2*fileSize-len(s.log)%fileSize)...)
	for at := 0; at < len(log); at += fileSize {
		s.put("commitlog/"+disk.PositionName(int64(logStart+at)), string(log[at:at+fileSize]))
	}
	for queue, slots := range s.queues {
		const size = 50 * 20
		slots = append(slots[:len(slots):len(slots)], make([]byte, size-len(slots)%size)...)
		for at := 0; at < len(slots); at += size {
			s.put("consumequeue/"+queue+"/"+disk.PositionName(int64(at)), string(slots[at:at+size]))
		}
	}
}

func (s *source) options() migrate.Options {
	return migrate.Options{From: s.dir, Config: &s.cfg, Progress: func(int64, int64) {}}
}

func (s *source) run() (migrate.Report, error) { return migrate.Import(s.t.Context(), s.options()) }

// imported is a store that an import has made.
type imported struct {
	*storage.Store
	migrate.Report
	t testing.TB
}

func (s *source) imported() imported {
	s.write()
	return s.importAsWritten()
}

func (s *source) importAsWritten() imported {
	s.t.Helper()
	report, err := s.run()
	require.NoError(s.t, err)
	verified, err := storage.Verify(disk.OS{}, s.cfg.StorePathRootDir, func(int64, int64) {})
	require.NoError(s.t, err)
	require.Empty(s.t, verified.Damage)
	require.Equal(s.t, report.Messages, verified.Messages)
	store, err := storage.Open(s.storeOptions())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, store.Close()) })
	return imported{store, report, s.t}
}

func (s *source) storeOptions() storage.Options {
	return storage.Options{FS: disk.OS{}, Dir: s.cfg.StorePathRootDir, SegmentSize: 64 << 10, CheckpointBytes: 1 << 20}
}

func (i imported) cursor(group, topic string) state.Cursor {
	require.NotNil(i.t, i.State.Topics.Named(topic), topic)
	return state.Cursor{Group: group, TopicID: i.State.Topics.Named(topic).ID}
}

func (i imported) queue(topic string, id int32) storage.Queue {
	q, err := i.Queue(i.cursor("", topic).TopicID, id)
	require.NoError(i.t, err)
	return q
}

// read returns "offset:body" for each message of queue 0.
func (i imported) read(topic string) (messages []string) {
	q := i.queue(topic, 0)
	for offset := q.Min; ; {
		r, err := q.MessageAt(offset)
		require.NoError(i.t, err)
		if r == nil {
			return messages
		}
		messages, offset = append(messages, fmt.Sprintf("%d:%s", r.QueueOffset(), r.Body())), r.QueueOffset()+1
	}
}

func (i imported) committed(group, topic string) int64 {
	offset, ok := i.State.Offsets.At(i.cursor(group, topic))
	require.True(i.t, ok)
	return offset
}
