package rocketmq

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/disk"
)

const (
	slotSize = 20
	// fillerSize marks the slots before the first of a queue that does not start with its file.
	fillerSize = math.MaxInt32
)

// Slot is one entry of a consume queue. The zero one stands for none.
type Slot struct {
	Position int64
	Size     int32
	Tag      int64 // for a delay level, when the message is due
}

// Queue is a consume queue. The log is the truth, but only these tell which of its records a deleted topic left,
// and where a queue stands whose messages have all expired.
type Queue struct {
	First, Next   int64 // offsets
	FirstPosition int64
	files         []file
}

type queueIndex struct {
	topics map[string]map[int32]*Queue
	// Every record below this position, and from before this time, is in a queue on disk.
	dispatched, flushedAt int64
	open                  map[string]*os.File
	err                   error
}

// Queues returns those of a topic's consume queues that have ever had a message.
func (s *Store) Queues(topic string) map[int32]*Queue { return s.index.topics[topic] }

// Dispatched tells whether a record must have reached its consume queue, so that one which is not there was deleted.
func (s *Store) Dispatched(r record.Record) bool {
	return r.Position() < s.index.dispatched && r.StoreTime() < s.index.flushedAt && r.SysFlag()&FlagInnerBatch == 0 &&
		s.Topics[string(r.Topic())].Attributes["queue.type"] != "BatchCQ"
}

// Slot reads a queue, which may be nil, at an offset. A failure to read ends the [Store.Scan] that it is part of.
func (s *Store) Slot(q *Queue, offset int64) Slot {
	if q == nil || offset < 0 || offset > math.MaxInt64/slotSize {
		return Slot{}
	}
	at := offset * slotSize
	i := sort.Search(len(q.files), func(i int) bool { return q.files[i].start > at }) - 1
	if i < 0 {
		return Slot{}
	}
	var b [slotSize]byte
	f, err := s.index.file(q.files[i].path)
	if err == nil {
		_, err = f.ReadAt(b[:], at-q.files[i].start)
	}
	if err != nil {
		if !errors.Is(err, io.EOF) {
			s.index.err = err
		}
		return Slot{}
	}
	be := binary.BigEndian
	return Slot{int64(be.Uint64(b[:])), int32(be.Uint32(b[8:])), int64(be.Uint64(b[12:]))}
}

func (x *queueIndex) file(path string) (f *os.File, err error) {
	const mostOpen = 64
	if f = x.open[path]; f != nil {
		return f, nil
	}
	if len(x.open) == mostOpen {
		x.closeFiles()
	}
	if f, err = os.Open(path); err == nil {
		x.open[path] = f
	}
	return f, err
}

func (x *queueIndex) closeFiles() {
	for _, f := range x.open {
		_ = f.Close()
	}
	clear(x.open)
}

func (s *Store) readIndex() error {
	s.index = queueIndex{topics: map[string]map[int32]*Queue{}, open: map[string]*os.File{}, flushedAt: math.MaxInt64}
	if s.has("consumequeue/CURRENT") || s.has("consumequeue_rocksdb/CURRENT") {
		// Any files beside it may be from before the broker changed over.
		s.Unread = append(s.Unread, "the consume queues in RocksDB: messages keep their offsets, but a queue "+
			"whose messages have all expired goes on from its consumers' highest offset")
		return nil
	}
	if s.Unclean {
		times, err := s.readNumbers("checkpoint", 2)
		if s.index.flushedAt = times[1]; err != nil {
			return err
		}
	}
	for topic := range s.Topics {
		if err := s.readTopicIndex(topic); err != nil {
			return err
		}
	}
	// The broker's own topics are not always listed.
	return errors.Join(s.readTopicIndex(DelayTopic), s.index.err)
}

func (s *Store) readTopicIndex(topic string) error {
	if !filepath.IsLocal(topic) {
		return nil
	}
	dir := filepath.Join(s.path("consumequeue"), topic)
	names, err := disk.OS{}.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	queues := map[int32]*Queue{}
	s.index.topics[topic] = queues
	for _, name := range names {
		id, notNumber := strconv.ParseInt(name, 10, 32)
		if notNumber != nil {
			continue
		}
		q := &Queue{}
		if q.files, err = listFiles(filepath.Join(dir, name)); err != nil {
			return err
		}
		if s.measure(q) {
			queues[int32(id)] = q
		}
	}
	return err
}

// measure finds a queue's ends, and tells whether it has any slot. Files are made whole, of zeros.
func (s *Store) measure(q *Queue) bool {
	search := func(f file, beyond func(Slot) bool) int64 {
		first := f.start / slotSize
		return first + int64(sort.Search(int(f.size/slotSize), func(i int) bool { return beyond(s.Slot(q, first+int64(i))) }))
	}
	for _, f := range slices.Backward(q.files) {
		if q.Next = search(f, func(slot Slot) bool { return slot.Size == 0 }); q.Next == f.start/slotSize {
			continue
		}
		q.First = search(q.files[0], func(slot Slot) bool { return slot.Size != fillerSize })
		q.FirstPosition = s.Slot(q, q.First).Position
		if last := s.Slot(q, q.Next-1); last.Size != fillerSize {
			s.index.dispatched = max(s.index.dispatched, last.Position+int64(last.Size))
		}
		return true
	}
	return false
}
