package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// autoCreatedQueues is what RocketMQ's clients ask for when their send makes a topic.
const autoCreatedQueues = 4

// Envelope is all of a message but its body.
type Envelope struct {
	Topic       string            `json:"topic"`
	Tag         string            `json:"tag"`
	Keys        []string          `json:"keys"`
	Properties  map[string]string `json:"properties"`
	DelayMillis int64             `json:"delayMillis"`
	DeliverAt   int64             `json:"deliverAt"`
	QueueID     *int32            `json:"queue"` // nil for each queue in turn
}

// Receipt says where a message was stored. A delayed one gets its offset only when it is due.
type Receipt struct {
	ID       string `json:"id"`
	OffsetID string `json:"offsetId"`
	Broker   string `json:"broker"`
	QueueID  int32  `json:"queue"`
	Offset   *int64 `json:"offset"`
}

// Sender sends messages that differ only in their bodies. One goroutine at a time may use it.
type Sender struct {
	// CreatesTopic tells that the topic is unknown, and that the first send makes it, as any client's would.
	CreatesTopic bool

	client     *Client
	envelope   Envelope
	properties record.Properties
	targets    []sendTarget
	turn       int
}

type sendTarget struct {
	broker  Broker
	queueID int32
}

// NewSender finds the queues that the messages go to.
func (c *Client) NewSender(ctx context.Context, e Envelope) (s *Sender, err error) {
	s = &Sender{client: c, envelope: e}
	if s.properties, err = e.properties(); err != nil {
		return nil, err
	}
	holders, err := c.Holders(ctx, e.Topic)
	if _, unknown := errors.AsType[*UnknownError](err); unknown {
		if holders, _ = c.holdersIfAny(ctx, remoting.TemplateTopic); len(holders) > 0 {
			s.CreatesTopic, err = true, nil
		}
	}
	if err != nil {
		return nil, err
	}
	for _, h := range holders {
		if s.CreatesTopic {
			h.Queues.WriteQueues = min(h.Queues.WriteQueues, autoCreatedQueues)
		}
		for id := range h.Queues.WriteQueues {
			if h.IsMaster() && h.Queues.Perm&remoting.PermWrite != 0 && (e.QueueID == nil || *e.QueueID == id) {
				s.targets = append(s.targets, sendTarget{h.Broker, id})
			}
		}
	}
	if len(s.targets) == 0 {
		return nil, e.whyUnwritable(holders[0])
	}
	if e.QueueID != nil {
		s.targets = s.targets[:1]
	}
	s.turn = mathrand.IntN(len(s.targets))
	return s, nil
}

func (e Envelope) whyUnwritable(h Holder) error {
	if h.Queues.Perm&remoting.PermWrite == 0 {
		return fmt.Errorf("topic %s takes no sends: its permission on %s is %q", e.Topic, h.Name, permissionName(h.Queues.Perm))
	}
	if e.QueueID != nil && h.IsMaster() {
		return fmt.Errorf("topic %s has no queue %d: it has %d", e.Topic, *e.QueueID, h.Queues.WriteQueues)
	}
	return cmp.Or(requireMasters([]Broker{h.Broker}), fmt.Errorf("topic %s has no queue to write to", e.Topic))
}

func (e Envelope) isDelayed() bool { return e.DelayMillis > 0 || e.DeliverAt > time.Now().UnixMilli() }

func (e Envelope) properties() (encoded record.Properties, err error) {
	if slices.ContainsFunc(e.Keys, func(key string) bool { return strings.Contains(key, " ") }) {
		return nil, errors.New("a key cannot hold a space, which is what separates keys")
	}
	if e.DelayMillis < 0 {
		return nil, errors.New("a delay cannot be negative")
	}
	all := map[string]string{record.PropertyTags: e.Tag, record.PropertyKeys: strings.Join(e.Keys, " ")}
	if e.DelayMillis > 0 {
		all["TIMER_DELAY_MS"] = strconv.FormatInt(e.DelayMillis, 10)
	}
	if e.DeliverAt > 0 {
		all["TIMER_DELIVER_MS"] = strconv.FormatInt(e.DeliverAt, 10)
	}
	maps.Copy(all, e.Properties)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name == "" || strings.ContainsAny(name+all[name], "\x01\x02") {
			return nil, fmt.Errorf("property %.100q needs a name, and cannot hold the bytes 1 and 2", name)
		}
		if all[name] != "" {
			encoded = encoded.Add(name, []byte(all[name]))
		}
	}
	return encoded, nil
}

// Send returns once the broker has acknowledged the message. It never sends one twice.
func (s *Sender) Send(ctx context.Context, body []byte) (Receipt, error) {
	to := s.targets[s.turn]
	s.turn = (s.turn + 1) % len(s.targets)
	var random [16]byte
	_, _ = rand.Read(random[:]) // it cannot fail
	id := cmp.Or(s.envelope.Properties[record.PropertyUniqKey], fmt.Sprintf("%X", random))
	request := Request(remoting.SendMessage, "producerGroup", "apogee-admin", "topic", s.envelope.Topic, "queueId", to.queueID,
		"defaultTopic", remoting.TemplateTopic, "defaultTopicQueueNums", autoCreatedQueues, "sysFlag", 0, "flag", 0,
		"bornTimestamp", time.Now().UnixMilli(), "properties", string(s.properties.With(record.PropertyUniqKey, id)))
	request.Body = body
	response, err := s.client.Call(ctx, to.broker.Addr, request)
	if cause := shortfall(remoting.StatusOf(err)); cause != "" {
		return Receipt{}, fmt.Errorf("%w: the master has stored the message, so sending it again doubles it, but %s", err, cause)
	} else if err != nil {
		return Receipt{}, err
	}
	fields := response.Fields.Reader()
	receipt := Receipt{ID: id, OffsetID: fields.String("msgId"), Broker: to.broker.Name, QueueID: fields.Int32("queueId")}
	if !s.envelope.isDelayed() {
		receipt.Offset = new(fields.Int64("queueOffset"))
	}
	return receipt, fields.Err()
}

// shortfall words the statuses of a send that is stored less safely than promised. They come with no remark.
func shortfall(status int32) string {
	switch status {
	case remoting.FlushDiskTimeout:
		return "its disk has not synced it in time"
	case remoting.SlaveNotAvailable:
		return "too few slaves are in sync to copy it"
	case remoting.FlushSlaveTimeout:
		return "its slaves have not confirmed it in time"
	}
	return ""
}
