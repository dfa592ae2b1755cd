package storage

import (
	"cmp"
	"container/heap"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const timersPerRead = 256

// WaitingTimer is a timer that the watermark has not passed.
type WaitingTimer struct {
	index.Timer
	Recalled bool
}

// TimerScan merges the runs of the timer index. It remembers how far each has been passed, so that a walk
// touches only those with something due. One goroutine uses it.
type TimerScan struct {
	// View is what the last walk went by.
	View state.TimerView
	// NextDue is the earliest that a timer beyond the last walk can be due, if that walk ran to its end.
	NextDue int64

	store   *Store
	below   int64
	aside   []state.Stretch
	cursors map[int64]*[2]timerCursor // by the run's start
	merge   timerHeap
}

// ScanTimers starts a scan of the timers stored below a position, which may be [state.WholeLog].
func (s *Store) ScanTimers(below int64) *TimerScan {
	return &TimerScan{store: s, below: below, cursors: map[int64]*[2]timerCursor{}}
}

// SetAside leaves a stretch of the log out of later walks and of [TimerScan.Stretches], so its timers stay pending.
func (s *TimerScan) SetAside(stretch state.Stretch) {
	s.aside = slices.DeleteFunc(s.aside, func(old state.Stretch) bool { return old.Start >= stretch.Start && old.End <= stretch.End })
	s.aside = append(s.aside, stretch)
	slices.SortFunc(s.aside, func(a, b state.Stretch) int { return cmp.Compare(a.Start, b.Start) })
}

// Aside counts the stretches that are set aside.
func (s *TimerScan) Aside() int { return len(s.aside) }

// Stretches are the parts of the log that the last walk has seen.
func (s *TimerScan) Stretches() (seen []state.Stretch) {
	start, end := int64(0), min(s.below, s.View.End)
	for _, gap := range append(slices.Clip(s.aside), state.Stretch{Start: end}) {
		if start < min(gap.Start, end) {
			seen = append(seen, state.Stretch{Start: start, End: min(gap.Start, end)})
		}
		start = gap.End
	}
	return seen
}

// Walk yields the waiting timers that are due by a time, in the order of their keys. An error ends it.
// A run that cannot be rebuilt, because its log is damaged too, gives its error once and is then set aside.
func (s *TimerScan) Walk(dueBy int64) iter.Seq2[WaitingTimer, error] {
	return func(yield func(WaitingTimer, error) bool) {
		s.View = s.store.Timers.View()
		passed := s.View.Passed.Raised(entry.LastTimerKey(), s.aside)
		s.rewind(passed)
		var recalled entry.TimerKey
		for len(s.merge) > 0 && s.merge[0].at.Due <= dueBy {
			c := s.merge[0]
			if len(c.unread) == 0 {
				if err := s.fill(c); err != nil {
					yield(WaitingTimer{}, err)
					return
				}
				continue
			}
			t := c.unread[0]
			waiting := t.Position < s.below && !passed.Covers(t.TimerKey)
			c.pinned = c.pinned || waiting
			c.move(c.unread[1:], t.Next())
			heap.Fix(&s.merge, 0)
			switch {
			case !waiting || t.Position >= s.View.End:
			case c.list == index.Recalled:
				recalled = t.TimerKey
			case !yield(WaitingTimer{t, recalled == t.TimerKey}, nil):
				return
			}
		}
		if s.NextDue = entry.LastTimerKey().Due; len(s.merge) > 0 {
			s.NextDue = s.merge[0].at.Due
		}
	}
}

func (s *TimerScan) rewind(passed state.Watermark) {
	runs := s.store.timers.Runs(0, s.View.End-1)
	if len(s.cursors) > len(runs) {
		maps.DeleteFunc(s.cursors, func(start int64, _ *[2]timerCursor) bool { return len(runs) == 0 || start < runs[0].Start })
	}
	s.merge = s.merge[:0]
	for _, run := range runs {
		pair := s.cursors[run.Start]
		if pair == nil || pair[0].run != run {
			pair = &[2]timerCursor{{run: run, list: index.Recalled}, {run: run, list: index.Scheduled}}
			s.cursors[run.Start] = pair
		}
		if run.Start >= s.below {
			pair[index.Scheduled].floor = entry.LastTimerKey()
		}
		for i := range pair {
			if c := &pair[i]; c.floor != entry.LastTimerKey() {
				c.rewind(passed, s.below)
				s.merge = append(s.merge, c)
			}
		}
	}
	heap.Init(&s.merge)
}

// fill reads on with the cursor at the top of the heap.
func (s *TimerScan) fill(c *timerCursor) error {
	if c.readSize = min(4*c.readSize, timersPerRead); len(c.buf) < c.readSize {
		c.buf = make([]index.Timer, c.readSize)
	}
	timers, err := s.store.readTimerRun(c.run, c.list, c.at, c.buf[:c.readSize])
	if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged {
		s.SetAside(state.Stretch{Start: c.run.Start, End: c.run.End})
		for i := range s.cursors[c.run.Start] {
			s.cursors[c.run.Start][i].floor = entry.LastTimerKey()
		}
	}
	if err != nil {
		return err
	}
	if c.move(timers, entry.LastTimerKey()); len(timers) == 0 {
		heap.Pop(&s.merge)
	} else {
		heap.Fix(&s.merge, 0)
	}
	return nil
}

// timerCursor is a place in one list of one run.
type timerCursor struct {
	run   *index.TimerRun
	list  index.TimerList
	floor entry.TimerKey // nothing below it waits

	at       entry.TimerKey // that of unread[0], or where to read next
	pinned   bool           // the floor may not follow
	unread   []index.Timer
	buf      []index.Timer
	readSize int
}

func (c *timerCursor) rewind(passed state.Watermark, below int64) {
	// Earlier runs count too, since a recall must be seen for as long as its timer waits.
	end, unpassed := min(c.run.End, below), passed.End()
	start := passed.Lowest(end)
	if c.run.Start < unpassed && unpassed < end {
		start = index.EarliestTimer(c.run, unpassed)
		if lowest := passed.Lowest(unpassed); lowest.Before(start) {
			start = lowest
		}
	}
	if start.Before(c.floor) {
		start = c.floor
	}
	c.pinned, c.readSize = c.run.End == state.WholeLog, 1 // the live run may yet get earlier timers
	c.move(nil, start)
}

func (c *timerCursor) move(unread []index.Timer, otherwise entry.TimerKey) {
	if c.unread, c.at = unread, otherwise; len(unread) > 0 {
		c.at = unread[0].TimerKey
	}
	if !c.pinned {
		c.floor = c.at
	}
}

// timerHeap puts a recall just ahead of its timer.
type timerHeap []*timerCursor

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(c any)   { *h = append(*h, c.(*timerCursor)) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].at.Before(h[j].at) || h[i].at == h[j].at && h[i].list < h[j].list
}

func (h *timerHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
