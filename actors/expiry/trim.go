package expiry

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/state"
)

// trimTopics drops what has outlasted its topic's time. It looks at a topic a hundred times in that, and each minute at least.
func (a *Actor) trimTopics(store *pipeline.Generation, requested bool) (err error) {
	if store.Follower {
		return nil
	}
	var entries []byte
	now, trimmed := time.Now(), map[uint32]time.Time{}
	for _, topic := range a.Timed.list(store) {
		keep := topic.ReserveTime()
		if keep == 0 && !store.Retention.Keeps(topic.ID) {
			continue
		} else if keep == 0 {
			keep = a.Config().FileReservedTime
		}
		if trimmed[topic.ID] = a.trimmed[topic.ID]; !requested && now.Sub(trimmed[topic.ID]) < min(keep/100, time.Minute) {
			continue
		}
		var trimErr error
		entries, _, trimErr = appendTrim(entries, store.Store, topic, now.UnixMilli()-keep.Milliseconds())
		trimmed[topic.ID], err = now, errors.Join(err, trimErr)
	}
	a.trimmed = trimmed
	return errors.Join(err, commit(a.Journal, store, entries, true))
}

// appendTrim adds nothing if no message was stored before the time.
func appendTrim(dst []byte, store *storage.Store, topic *state.Topic, before int64) (_ []byte, count int64, err error) {
	var trims []state.Trim
	// A lite topic's messages are also in the parent's own queues, which come first.
	for id := range queuesOf(store, topic, func(state.LiteTopic) bool { return len(trims) == 0 }) {
		queue, err := store.Queue(topic.ID, id)
		below := queue.Next
		if err == nil && before != remoting.PurgeEverything {
			below, err = firstSince(&queue, before)
		}
		if err != nil {
			return dst, 0, fmt.Errorf("trimming topic %s: %w", topic.Name, err)
		}
		if below <= queue.Min {
			continue
		}
		if trims = append(trims, state.Trim{QueueID: id, Below: below}); !state.IsLiteQueue(id) {
			count += below - queue.Min
		}
	}
	if len(trims) == 0 {
		return dst, 0, nil
	}
	return state.AppendTrim(dst, topic.ID, trims), count, nil
}

// queuesOf yields a topic's own queues, and then those of its lite topics that are not to be skipped.
func queuesOf(store *storage.Store, topic *state.Topic, skip func(state.LiteTopic) bool) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, id := range store.Topics.QueueIDs(topic.ID) {
			if !yield(id) {
				return
			}
		}
		for lite := range store.Lites.All(topic.ID) {
			if !skip(lite) && !yield(lite.QueueID) {
				return
			}
		}
	}
}

// firstSince needs no search in the usual case that nothing is older.
func firstSince(queue *storage.Queue, epochMillis int64) (int64, error) {
	if oldest, err := queue.MessageAt(queue.Min); err == nil && (oldest == nil || oldest.StoreTime() >= epochMillis) {
		return queue.Min, nil
	}
	return queue.OffsetAt(epochMillis)
}
