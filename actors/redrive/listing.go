package redrive

import (
	"errors"

	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Of sums up a group's dead letters, and lists up to count of the oldest that wait.
func (s *Service) Of(group string, count int) (remoting.DeadLetters, error) {
	store, found := s.broker.Journal.Store().Store, remoting.DeadLetters{Group: group}
	topic := store.Topics.Named(topicOf(group))
	if topic == nil {
		if group == Transactions {
			return found, nil
		}
		_, err := s.broker.Catalog.ExistingGroup(group)
		return found, err
	}
	job := store.Redrives.Of(topic.ID, topic.Queues())
	found.Redrive = remoting.Redrive{Sent: job.Sent, Left: job.Left(), Rate: job.Rate}
	if problem, held := s.problems.Load(topic.ID); held && job.Left() > 0 {
		found.Redrive.Problem = problem.(string)
	}
	listed := map[int64]bool{}
	for id, done := range job.Queues {
		queue, err := store.Queue(topic.ID, int32(id))
		if err != nil {
			return found, s.broker.ReadFailed(err)
		}
		from := max(done.Next, queue.Min)
		found.Waiting += max(queue.Next-from, 0)
		_, err = walk(&queue, from, queue.Next, func() bool { return len(found.Messages) < min(count, MaxListed) }, func(m record.Record) error {
			if id := m.PreparedPosition(); group != Transactions || isAbandoned(store, id) && !listed[id] {
				found.Messages, listed[id] = append(found.Messages, s.describe(m, group)), true
			}
			return nil
		})
		if err != nil && !errors.Is(err, commitlog.ErrGone) {
			return found, s.broker.ReadFailed(err)
		}
	}
	if group == Transactions { // their topic also shows those that were decided since
		_, abandoned := store.Transactions.Count()
		found.Waiting = int64(abandoned)
	}
	return found, nil
}

// walk visits the messages between two offsets while more says so, and returns the offset of the first that it did not.
func walk(queue *storage.Queue, from, end int64, more func() bool, visit func(record.Record) error) (next int64, err error) {
	for next = from; next < end && more(); {
		m, err := queue.MessageAt(next)
		if err != nil {
			return next, err
		}
		if m == nil || m.QueueOffset() >= end {
			return end, nil
		}
		if err := visit(m); err != nil {
			return next, err
		}
		next = m.QueueOffset() + 1
	}
	return next, nil
}

func isAbandoned(store *storage.Store, id int64) bool {
	row, ok := store.Transactions.WithID(id)
	return ok && row.Abandoned()
}

func (s *Service) describe(m record.Record, group string) remoting.DeadLetter {
	text := func(name string) string { return string(m.Properties().Get(name)) }
	letter := remoting.DeadLetter{
		ID: string(record.AppendID(nil, s.broker.Addr, m.Position())), UniqueKey: text(record.PropertyUniqKey),
		Topic: text(retry.PropertyTopic), Tag: text(record.PropertyTags), Keys: text(record.PropertyKeys),
		Attempts: int64(m.ReconsumeTimes()), SetAside: m.StoreTime(), BodySize: len(m.Body()),
	}
	if group == Transactions {
		letter.Topic, letter.Producer = text(record.PropertyRealTopic), text(record.PropertyProducerGroup)
		letter.Attempts, _ = remoting.ParseInt(m.Properties().Get(record.PropertyCheckTimes))
	}
	return letter
}
