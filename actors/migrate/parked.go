package migrate

import (
	"crypto/sha256"
	"math"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/rocketmq"
)

// identity is the same for a parked message and for each copy that RocketMQ makes of it.
type identity [16]byte

func identify(r record.Record, topic []byte, more ...int64) identity {
	w := make(varint.Writer, 0, 256)
	w.Bytes(topic)
	w.Bytes(r.Properties().Get(record.PropertyUniqKey))
	w.Int(r.Message().BornTime, int64(r.BodyCRC()))
	w.Int(more...)
	sum := sha256.Sum256(w)
	return identity(sum[:])
}

// findTwin looks in the new store for the message of a topic that is a record's original or copy. It may find none.
func (m *migration) findTwin(t *topic, r record.Record) (record.Record, error) {
	const mostNamesakes = 64
	namesakes, err := m.store.Find(storage.Query{
		TopicID: t.ID, Kind: index.UniqueKey, Key: r.Properties().Get(record.PropertyUniqKey),
		To: math.MaxInt64, MaxMessages: mostNamesakes, MaxBytes: 4 * rocketmq.MaxRecordSize,
	})
	for _, namesake := range namesakes {
		if identify(namesake, nil) == identify(r, nil) {
			return namesake, nil
		}
	}
	return nil, err
}

func realTopic(r record.Record) []byte { return r.Properties().Get(record.PropertyRealTopic) }

// number is 0 for a property that is missing or is no number.
func number(r record.Record, property string) int64 {
	if n, ok := remoting.ParseInt(r.Properties().Get(property)); ok {
		return n
	}
	return 0
}

// released is a parked message as it was sent, with its topic, or nil if that is gone.
func (m *migration) released(r record.Record, noun string, without ...string) (*topic, record.Message) {
	t := m.topics[string(realTopic(r))]
	if t == nil {
		m.left.count(noun, "for a topic that was deleted or is left out:", string(realTopic(r)))
		return nil, record.Message{}
	}
	message := m.adopted(r, t)
	message.QueueID = int32(max(number(r, record.PropertyRealQueue), 0) % int64(max(t.Queues(), 1)))
	message.Properties = message.Properties.Without(append(without, record.PropertyRealTopic, record.PropertyRealQueue)...)
	return t, message
}
