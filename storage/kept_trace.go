package storage

import (
	"sort"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// keptTrace is the intact kept messages of a damaged log, in its order.
type keptTrace []state.Extent

func (t *keptTrace) add(e entry.Stored) {
	offset, end := e.Record().QueueOffset(), e.Position+int64(len(e.Entry))
	if last := len(*t) - 1; last >= 0 && (*t)[last].End == e.Position && (*t)[last].Next == offset {
		(*t)[last].Next, (*t)[last].End = offset+1, end
		return
	}
	*t = append(*t, state.Extent{First: offset, Next: offset + 1, Start: e.Position, End: end})
}

// missing reports the stretches of an extent's offsets that are not intact. Some may be empty.
func (t keptTrace) missing(x state.Extent, report func(from, to int64)) {
	next := x.First
	for i := sort.Search(len(t), func(i int) bool { return t[i].End > x.Start }); i < len(t) && t[i].Start < x.End; i++ {
		report(next, min(t[i].First, x.Next))
		next = max(next, t[i].Next)
	}
	report(next, x.Next)
}
