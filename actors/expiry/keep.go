package expiry

import (
	"fmt"
	"sort"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// eachKept visits the messages below a position whose topics keep them longer than the broker does.
func (a *Actor) eachKept(store *pipeline.Generation, below int64, visit func(queueID int32, slot index.Slot) error) error {
	for _, topic := range a.Timed.list(store) {
		if topic.ReserveTime() <= a.Config().FileReservedTime {
			continue
		}
		isLater := func(lite state.LiteTopic) bool { return lite.Min == 0 && lite.MinPosition >= below }
		for id := range queuesOf(store.Store, topic, isLater) {
			queue, err := store.Queue(topic.ID, id)
			if err != nil {
				return err
			}
			for slot, err := range queue.Below(below) {
				if err == nil {
					err = visit(id, slot)
				}
				if err != nil {
					return fmt.Errorf("keeping the log for topic %s: %w", topic.Name, err)
				}
			}
		}
	}
	return nil
}

// weighKept weighs the segments that are due, or all if some must go.
func (a *Actor) weighKept(store *pipeline.Generation, segments []storage.Segment, p plan) ([]weighed, error) {
	below := p.below
	if p.forced > 0 {
		below = segments[len(segments)-1].End
	}
	all := weigh(segments, below)
	return all, a.eachKept(store, below, func(_ int32, slot index.Slot) error {
		all[sort.Search(len(all), func(i int) bool { return all[i].End > slot.Position })].kept += int64(slot.Size)
		return nil
	})
}

// carryKept looks even at a segment that weighed nothing, since a topic's time may have been raised meanwhile.
func (a *Actor) carryKept(store *pipeline.Generation, segment weighed) error {
	const appendSize = 1 << 20
	var entries []byte
	flush := func() (err error) {
		err, entries = commit(a.Journal, store, entries, segment.kept <= mostOnFullDisk), nil
		return err
	}
	err := a.eachKept(store, segment.End, func(queueID int32, slot index.Slot) (err error) {
		if entries, err = store.AppendKept(entries, queueID, slot); err != nil || len(entries) < appendSize {
			return err
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
