package index

import (
	"sort"

	"github.com/google/btree"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

const (
	timerSize       = 28 // due time, position, size, topic, recall hash
	timerHeaderSize = 8  // the length of each list
)

// TimerList is one of the two lists of a run, each sorted by key.
type TimerList int

// The lists of a run.
const (
	Recalled  TimerList = iota // only the keys, of timers in this run or an earlier one
	Scheduled                  // the run's timers, whatever has become of them
)

// Timer is where a timer is and when it is due.
type Timer struct {
	entry.TimerKey
	Size       int32
	TopicID    uint32
	RecallHash uint32
}

// Timers finds timers by due time.
type Timers struct{ *Series[*timerRun] }

// TimerRun is one run of [Timers].
type TimerRun = Run[*timerRun]

// OpenTimers opens the index in a directory.
func OpenTimers(o Options, dir string) (Timers, error) {
	series, err := OpenSeries(o, dir, func(int64) *timerRun {
		const degree = 64
		less := func(a, b Timer) bool { return a.Before(b.TimerKey) }
		return &timerRun{lists: [2]*btree.BTreeG[Timer]{btree.NewG(degree, less), btree.NewG(degree, less)}}
	})
	return Timers{series}, err
}

type timerRun struct {
	lists [2]*btree.BTreeG[Timer]
	// earliest holds, in log order, each timer that is due before all that follow it.
	earliest []entry.TimerKey
}

func (r *timerRun) Len() int { return r.lists[Recalled].Len() + r.lists[Scheduled].Len() }

func (r *timerRun) Add(b *commitlog.Batch) {
	for e := range b.Entries() {
		if kind := e.Kind(); kind == entry.TimerRecalled {
			r.lists[Recalled].ReplaceOrInsert(Timer{TimerKey: e.RecalledTimer()})
		} else if kind == entry.Timer {
			key, hash := e.Timer()
			r.lists[Scheduled].ReplaceOrInsert(Timer{key, int32(len(e.Entry)), e.TopicID(), hash})
			for len(r.earliest) > 0 && r.earliest[len(r.earliest)-1].Due >= key.Due {
				r.earliest = r.earliest[:len(r.earliest)-1]
			}
			r.earliest = append(r.earliest, key)
		}
	}
}

func (r *timerRun) Encode() []byte {
	b := make([]byte, 0, timerHeaderSize+r.Len()*timerSize)
	for _, list := range r.lists {
		b = le.AppendUint32(b, uint32(list.Len()))
	}
	for _, list := range r.lists {
		list.Ascend(func(t Timer) bool {
			b = le.AppendUint64(le.AppendUint64(b, uint64(t.Due)), uint64(t.Position))
			b = le.AppendUint32(le.AppendUint32(le.AppendUint32(b, uint32(t.Size)), t.TopicID), t.RecallHash)
			return true
		})
	}
	return b
}

func decodeTimer(b []byte) Timer {
	key := entry.TimerKey{Due: int64(le.Uint64(b)), Position: int64(le.Uint64(b[8:]))}
	return Timer{key, int32(le.Uint32(b[16:])), le.Uint32(b[20:]), le.Uint32(b[24:])}
}

// EarliestTimer is a key at or below those of a run's timers from a position on. Only a run in memory knows a close one.
func EarliestTimer(run *TimerRun, from int64) (key entry.TimerKey) {
	run.mu.RLock()
	defer run.mu.RUnlock()
	if run.memory == nil {
		return key
	}
	earliest := (*run.memory).earliest
	if i := sort.Search(len(earliest), func(i int) bool { return earliest[i].Position >= from }); i < len(earliest) {
		return entry.TimerKey{Due: earliest[i].Due, Position: from}
	}
	return entry.LastTimerKey()
}

// ReadTimers fills buf, as far as the list goes, with a run's timers from a key on.
func ReadTimers(run *TimerRun, list TimerList, from entry.TimerKey, buf []Timer) ([]Timer, error) {
	n := 0
	err := run.Visit(func(r *timerRun) {
		n = 0
		r.lists[list].AscendGreaterOrEqual(Timer{TimerKey: from}, func(t Timer) bool {
			buf[n] = t
			n++
			return n < len(buf)
		})
	}, func(f *File) (err error) {
		n, err = readTimerFile(f, list, from, buf)
		return err
	})
	return buf[:n], err
}

func readTimerFile(f *File, list TimerList, from entry.TimerKey, buf []Timer) (int, error) {
	header, err := f.View(0, timerHeaderSize)
	if err != nil {
		return 0, err
	}
	at, count := timerHeaderSize, int(le.Uint32(header))
	if list == Scheduled {
		at, count = at+count*timerSize, int(le.Uint32(header[4:]))
	}
	first := sort.Search(count, func(i int) bool {
		line, viewErr := f.View(at+i*timerSize, timerSize)
		if viewErr != nil {
			err = viewErr
		}
		return err != nil || !decodeTimer(line).Before(from)
	})
	if err != nil {
		return 0, err
	}
	lines, err := f.View(at+first*timerSize, min(count-first, len(buf))*timerSize)
	for i := range len(lines) / timerSize {
		buf[i] = decodeTimer(lines[i*timerSize:])
	}
	return len(lines) / timerSize, err
}
