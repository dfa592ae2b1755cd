package broker

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Limits on a lookup by key.
const (
	MaxFoundMessages = 1024
	MaxFoundBytes    = 8 << 20 // unless the first message is larger
)

func sampled(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 3, Period: 10 * time.Second})
}

// ReadFailed passes on an error from reading the store. It logs damage, which clients only retry, and has a replica repair it.
func (b *Broker) ReadFailed(err error) error {
	if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged {
		b.damage.Error().Err(err).Msg("refusing to serve a damaged message")
		b.Journal.Store().NoteDamage(err)
	}
	return err
}

// Queue looks at a queue. One that does not exist is empty.
func (b *Broker) Queue(topicName string, queueID int32) (storage.Queue, error) {
	store := b.Journal.Store()
	var id uint32
	if topic := store.Topics.Named(topicName); topic != nil {
		id = topic.ID
	}
	return store.Queue(id, queueID)
}

// EntryAt reads the message, parked or not, at a position that a client names.
func (b *Broker) EntryAt(position int64) (entry.Entry, error) {
	store := b.Journal.Store()
	e, err := store.Entry(position)
	switch start, _ := store.Extent(); {
	case position >= 0 && position < start, err == nil && store.Trimmed(e):
		return nil, remoting.Errorf(remoting.SystemError, "the message at log position %d has expired", position)
	case errors.Is(err, commitlog.ErrNoEntry), err == nil && (!e.Kind().HasRecord() || store.Topics.WithID(e.TopicID()) == nil):
		return nil, remoting.Errorf(remoting.SystemError, "there is no message at log position %d", position)
	}
	return e, b.ReadFailed(err)
}

// Find looks a topic's messages up by key. It sets the query's topic id and bounds its size.
func (b *Broker) Find(topicName string, q storage.Query) ([]record.Record, error) {
	store := b.Journal.Store()
	topic := store.Topics.Named(topicName)
	if topic == nil {
		return nil, nil
	}
	q.TopicID, q.MaxMessages, q.MaxBytes = topic.ID, min(q.MaxMessages, MaxFoundMessages), MaxFoundBytes
	found, err := store.Find(q)
	return found, b.ReadFailed(err)
}
