package rocketmq

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/messages/record"
)

// FlagInnerBatch marks a record whose body is a batch, which takes as many offsets as it has items.
const FlagInnerBatch = 0x80

const (
	// MaxRecordSize is the largest record that a frame can carry to a consumer.
	MaxRecordSize = 16<<20 - 4<<10

	blankMagic  = 0xCBD43194     // fills the rest of a file
	magicPrefix = "\xDA\xA3\x20" // of both versions of a record
	headSize    = 36             // of a record, up to the end of its position
	readSize    = 1 << 20
)

// Gap is a stretch of the log that holds no intact record.
type Gap struct {
	File       string
	Byte, Size int64
	AtEnd      bool // nothing intact follows, and its size is unknown
}

// Visitor takes what a scan finds.
type Visitor interface {
	// Record gets an intact record, which is valid only during the call.
	Record(record.Record) error
	Gap(Gap)
	// Progress is called for each stretch that is read.
	Progress(done, total int64) error
}

func (s *Store) listLog(dirs []string) error {
	for _, dir := range dirs {
		files, err := listFiles(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.log = append(s.log, files...)
	}
	slices.SortFunc(s.log, func(a, b file) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(s.log); i++ {
		if before := s.log[i-1]; s.log[i].start < before.start+before.size {
			return fmt.Errorf("%s and %s overlap, so they are not parts of one commit log", before.path, s.log[i].path)
		}
	}
	return nil
}

// checkLogFound keeps a log that lies elsewhere from passing for one that has expired: the last file never does.
func (s *Store) checkLogFound() error {
	if len(s.log) == 0 && (s.index.dispatched > 0 || len(s.Offsets) > 0 && !s.has("commitlog")) {
		return fmt.Errorf("found no commit log for %s; if its broker has a storePathCommitLog, name that with --from-commitlog", s.dir)
	}
	return nil
}

// Scan reads the whole log in order. After damage it goes on at the next intact record.
func (s *Store) Scan(v Visitor) error {
	sc := scanner{store: s, visitor: v, window: make([]byte, 0, readSize)}
	for i, f := range s.log {
		if i > 0 && sc.gap == nil && sc.end < f.start {
			sc.openGap(sc.end, true) // a file is short or missing
		}
		if err := sc.scanFile(f); err != nil {
			return err
		}
	}
	if sc.gap != nil && (sc.gapIsJunk || sc.gapAt < s.index.dispatched) {
		sc.gap.AtEnd = true
		v.Gap(*sc.gap)
	}
	return s.index.err
}

type scanner struct {
	store   *Store
	visitor Visitor

	file
	reader   *os.File
	end      int64 // of the file, as a position
	window   []byte
	windowAt int64
	err      error

	gap       *Gap
	gapAt     int64
	gapIsJunk bool     // it does not start with the zeros that lie beyond the log's end
	times     [2]int64 // of the last two records, since no checksum covers either
}

func (sc *scanner) scanFile(f file) (err error) {
	if sc.reader, err = os.Open(f.path); err != nil {
		return err
	}
	defer sc.reader.Close()
	sc.file, sc.end, sc.window = f, f.start+f.size, sc.window[:0]
	for position := f.start; position < sc.end && sc.err == nil; {
		if r := sc.recordAt(position); r != nil {
			sc.accept(r)
			position += int64(len(r))
			continue
		}
		head := sc.peek(position, 8)
		if len(head) == 8 && binary.BigEndian.Uint32(head[4:]) == blankMagic && position+int64(binary.BigEndian.Uint32(head)) == sc.end {
			break
		}
		if sc.gap == nil {
			sc.openGap(position, len(bytes.Trim(head, "\x00")) > 0)
		}
		position = sc.nextCandidate(position + 1)
	}
	return sc.err
}

func (sc *scanner) openGap(position int64, junk bool) {
	sc.gap, sc.gapAt, sc.gapIsJunk = &Gap{File: sc.path, Byte: position - sc.start}, position, junk
}

func (sc *scanner) accept(r record.Record) {
	if sc.gap != nil {
		sc.gap.Size = r.Position() - sc.gapAt
		sc.visitor.Gap(*sc.gap)
		sc.gap = nil
	}
	sc.times = [2]int64{sc.times[1], r.StoreTime()}
	if err := sc.visitor.Record(r); err != nil {
		sc.err = err
	}
}

// recordAt returns nil unless an intact record starts at the position. Each names its own, so a copy inside a body
// does not pass.
func (sc *scanner) recordAt(position int64) record.Record {
	head := sc.peek(position, headSize)
	if len(head) < headSize || record.Record(head).Position() != position {
		return nil
	}
	size := int(binary.BigEndian.Uint32(head))
	if size > MaxRecordSize {
		return nil
	}
	r, _, err := record.Cut(sc.peek(position, size))
	if err != nil || len(r.Properties()) > record.MaxPropertiesSize || record.BodyCRC(r.Body()) != r.BodyCRC()&math.MaxInt32 {
		return nil
	}
	// RocketMQ shortens its log without erasing it, so older records that it has disowned may lie beyond its end.
	if sc.gap != nil && r.StoreTime() < min(sc.times[0], sc.times[1]) {
		return nil
	}
	return r
}

// nextCandidate finds the next position at which a record's magic number is in place, or the file's end.
func (sc *scanner) nextCandidate(from int64) int64 {
	const magicAt = 4
	for at := from + magicAt; at+headSize <= sc.end && sc.err == nil; {
		if sc.peek(at, headSize); sc.err != nil {
			break
		}
		rest := sc.window[at-sc.windowAt:]
		if i := bytes.Index(rest, []byte(magicPrefix)); i >= 0 {
			return at + int64(i) - magicAt
		}
		at += int64(len(rest) - len(magicPrefix) + 1)
		// Files are made whole, as holes.
		if data, err := unix.Seek(int(sc.reader.Fd()), at-sc.start, unix.SEEK_DATA); err == nil {
			at = max(at, sc.start+data)
		} else if errors.Is(err, unix.ENXIO) {
			break
		}
	}
	return sc.end
}

// peek returns bytes that are valid until the next call: fewer at the file's end, and none after a failure.
func (sc *scanner) peek(position int64, size int) []byte {
	size = int(min(int64(size), sc.end-position))
	if sc.err == nil && (position < sc.windowAt || position+int64(size) > sc.windowAt+int64(len(sc.window))) {
		n := int(min(int64(max(size, readSize)), sc.end-position))
		sc.window, sc.windowAt = slices.Grow(sc.window[:0], n)[:n], position
		if _, sc.err = sc.reader.ReadAt(sc.window, position-sc.start); sc.err == nil {
			sc.err = sc.progress(position + int64(n))
		}
	}
	if sc.err != nil {
		return nil
	}
	return sc.window[position-sc.windowAt:][:size]
}

// progress takes the log to end where its queues do, since its last files are mostly empty.
func (sc *scanner) progress(position int64) error {
	log := sc.store.log
	start, end := log[0].start, log[len(log)-1].start+log[len(log)-1].size
	if dispatched := sc.store.index.dispatched; dispatched > start {
		end = min(end, dispatched)
	}
	return cmp.Or(sc.store.index.err, sc.visitor.Progress(min(position, end)-start, end-start))
}
