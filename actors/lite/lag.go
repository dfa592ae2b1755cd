package lite

import (
	"cmp"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// backlog is a group's place in one lite topic.
type backlog struct {
	queue       storage.Queue
	queueID     int32
	floor, next int64 // consumed below, and handed out below
	position    int64 // of the oldest message that is not consumed
}

func (l *backlog) lag() int64 { return l.queue.Next - l.floor }

func backlogOf(store *storage.Store, b *binding, queueID int32) (backlog, error) {
	queue, err := store.Queue(b.parent.ID, queueID)
	at := store.Pops.At(state.Cursor{Group: b.group, TopicID: b.parent.ID, QueueID: queueID})
	within := func(offset int64) int64 { return min(max(offset, queue.Min), queue.Next) }
	return backlog{queue: queue, queueID: queueID, floor: within(at.Floor), next: within(at.Next)}, err
}

// storedAt is -1 for a message that is not there.
func (s *Service) storedAt(queue *storage.Queue, offset int64) int64 {
	if offset < queue.Min {
		return -1
	}
	message, err := queue.MessageAt(offset)
	if s.broker.ReadFailed(err) != nil || message == nil {
		return -1
	}
	return message.StoreTime()
}

// lagIn fills in a group's place in one lite topic.
func (s *Service) lagIn(b *binding, info *remoting.LiteGroupInfo) error {
	store := s.broker.Journal.Store().Store
	topic, exists := store.Lites.Named(b.parent.ID, []byte(info.Name))
	if !exists {
		info.Lag = -1
		return nil
	}
	l, err := backlogOf(store, b, topic.QueueID)
	info.Lag, info.Oldest = l.lag(), s.storedAt(&l.queue, l.floor)
	info.Offsets = &remoting.ConsumeOffset{Broker: l.queue.Next, Consumer: l.floor, Pull: l.next, LastConsumed: max(s.storedAt(&l.queue, l.floor-1), 0)}
	return s.broker.ReadFailed(err)
}

// lagOverall covers the lite topics that the group subscribes to or has an offset in. It reads the index for each
// that lags, and the log only for those that it lists.
func (s *Service) lagOverall(b *binding, info *remoting.LiteGroupInfo, listed int) error {
	store := s.broker.Journal.Store().Store
	byLag := ranking{size: max(listed, 1), order: func(x, y backlog) int { return cmp.Compare(y.lag(), x.lag()) }}
	byAge := ranking{size: byLag.size, order: func(x, y backlog) int { return cmp.Compare(x.position, y.position) }}
	subscribed, slot := subscribedQueues(store, b), make([]index.Slot, 0, 1)
	for topic := range store.Lites.All(b.parent.ID) {
		floor := store.Pops.At(state.Cursor{Group: b.group, TopicID: b.parent.ID, QueueID: topic.QueueID}).Floor
		if floor >= topic.Next || floor == state.NoOffset && !b.Wildcard && !subscribed[topic.QueueID] {
			continue
		}
		l, err := backlogOf(store, b, topic.QueueID)
		if err == nil {
			slot, err = l.queue.Slots(l.floor, slot[:0])
		}
		if err != nil {
			return s.broker.ReadFailed(err)
		}
		if len(slot) > 0 {
			l.position, info.Lag = slot[0].Position, info.Lag+l.lag()
			byLag.add(l)
			byAge.add(l)
		}
	}
	describe := func(r *ranking) (lags []remoting.LiteLag) {
		for _, l := range r.top() {
			lags = append(lags, remoting.LiteLag{Name: store.Lites.NameOf(b.parent.ID, l.queueID), Lag: l.lag(), Oldest: s.storedAt(&l.queue, l.floor), Offset: l.floor})
		}
		return lags
	}
	if oldest := describe(&byAge); len(oldest) > 0 {
		if info.Oldest = oldest[0].Oldest; listed > 0 {
			info.ByAge, info.ByLag = oldest, describe(&byLag)
		}
	}
	return nil
}

func subscribedQueues(store *storage.Store, b *binding) map[int32]bool {
	queues := map[int32]bool{}
	for _, reader := range readersOf(store, b) {
		for _, name := range store.Lites.Names(reader) {
			if topic, exists := store.Lites.Named(reader.TopicID, []byte(name)); exists {
				queues[topic.QueueID] = true
			}
		}
	}
	return queues
}

func readersOf(store *storage.Store, b *binding) []state.LiteReader {
	return slices.DeleteFunc(store.Lites.Readers(), func(r state.LiteReader) bool { return r.Group != b.group || r.TopicID != b.parent.ID })
}

// ranking keeps the first few of many.
type ranking struct {
	size  int
	order func(x, y backlog) int
	kept  []backlog
}

func (r *ranking) add(l backlog) {
	if r.kept = append(r.kept, l); len(r.kept) > 2*r.size {
		r.kept = r.top()
	}
}

func (r *ranking) top() []backlog {
	slices.SortFunc(r.kept, r.order)
	return r.kept[:min(len(r.kept), r.size)]
}
