package state

import (
	"math"
	"slices"
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
)

// Stretch is the log's positions from Start up to, but without, End.
type Stretch struct{ Start, End int64 }

// Watermark says, for each stretch of the log, up to which key its timers have been passed. One key for the whole
// log would swallow a timer that is stored after its due time was passed, as happens in a race or when the clock steps back.
// Stretches at one level merge, so there are usually two. A Watermark never changes, and the zero one has passed nothing.
type Watermark struct{ steps []step }

// step is the level from the end of the step before. Beyond the last one nothing is passed.
type step struct {
	end   int64
	level entry.TimerKey
}

// Covers tells whether a timer has been passed.
func (w Watermark) Covers(key entry.TimerKey) bool { return !w.level(key.Position).Before(key) }

func (w Watermark) level(position int64) entry.TimerKey {
	if i := sort.Search(len(w.steps), func(i int) bool { return w.steps[i].end > position }); i < len(w.steps) {
		return w.steps[i].level
	}
	return entry.TimerKey{}
}

// End is the position from which nothing is passed.
func (w Watermark) End() int64 {
	if len(w.steps) == 0 {
		return 0
	}
	return w.steps[len(w.steps)-1].end
}

// Lowest is the lowest level below a position.
func (w Watermark) Lowest(below int64) entry.TimerKey {
	if below > w.End() {
		return entry.TimerKey{}
	}
	lowest := entry.LastTimerKey()
	for _, s := range w.steps {
		if s.level.Before(lowest) {
			lowest = s.level
		}
		if s.end >= below {
			break
		}
	}
	return lowest
}

// Raised has also passed the timers up to a key in some stretches, which are in order and do not overlap.
func (w Watermark) Raised(to entry.TimerKey, stretches []Stretch) Watermark {
	if len(stretches) == 0 {
		return w
	}
	ends := make([]int64, 0, len(w.steps)+2*len(stretches))
	for _, s := range w.steps {
		ends = append(ends, s.end)
	}
	for _, s := range stretches {
		ends = append(ends, s.Start, s.End)
	}
	slices.Sort(ends)
	var steps []step
	start := int64(0)
	for _, end := range ends {
		if end == start {
			continue
		}
		for len(stretches) > 0 && stretches[0].End <= start {
			stretches = stretches[1:]
		}
		level := w.level(start)
		if len(stretches) > 0 && stretches[0].Start <= start && level.Before(to) {
			level = to
		}
		if last := len(steps) - 1; last >= 0 && steps[last].level == level {
			steps = steps[:last]
		}
		steps, start = append(steps, step{end, level}), end
	}
	return Watermark{steps}
}

// WholeLog is the end of a stretch that has none.
const WholeLog = math.MaxInt64
