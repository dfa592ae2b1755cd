package pop

import (
	"slices"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/storage/state"
)

// liteNews is the readers of lite topics whose waiters are worth a look. Others, however many, are left alone.
type liteNews []state.LiteReader

type liteWatcher struct{ core *supervise.Ref }

func (w liteWatcher) Applied(changes state.Changes) {
	if len(changes.Lites.Stirred) > 0 {
		w.core.Send(liteNews(slices.Clone(changes.Lites.Stirred)))
	}
}

// Recovered has nothing to do, since the core starts afresh.
func (liteWatcher) Recovered() {}

func (c *core) stirReaders(news liteNews) {
	for _, reader := range news {
		if topic := c.Store.Topics.WithID(reader.TopicID); topic != nil {
			for _, l := range c.lobbies(lineKey{reader.Group, topic.Name}, source{messages.AnyQueue, reader.Client}) {
				c.stir(l)
			}
		}
	}
}

// StirReaders has the waiting pops of readers of lite topics look again.
func (s *Service) StirReaders(readers []state.LiteReader) { s.ref.Send(liteNews(readers)) }

func (c *core) liteReader(key lineKey, client string) state.LiteReader {
	reader := state.LiteReader{Group: key.group, Client: client}
	if topic := c.Store.Topics.Named(key.topic); topic != nil {
		reader.TopicID = topic.ID
	}
	return reader
}

// heldQueue is what a lobby waits on at its topic. For lite topics that is a queue of which the topic never
// has news, so the hold ends only when the topic changes or the broker stops.
func (l *lobby) heldQueue() int32 {
	if l.reader != "" {
		return state.FirstLiteQueue
	}
	return l.queueID
}

// liteQueues lists enough of a reader's lite topics to fill a pop.
func (s *shelf) liteQueues(t *take) []int32 {
	reader := state.LiteReader{Group: t.pop.Group, TopicID: t.pop.TopicID, Client: t.waiter.Reader}
	if t.pop.Repeat {
		return s.store.Lites.Attempted(reader, t.pop.AttemptID)
	}
	queueIDs := s.store.Lites.Due(reader, t.PoppedAt, MaxMessages, func(queueID int32) bool {
		v := s.views[state.Cursor{Group: reader.Group, TopicID: reader.TopicID, QueueID: queueID}]
		return v != nil && v.granted
	})
	t.more = t.more || len(queueIDs) == MaxMessages
	return queueIDs
}
