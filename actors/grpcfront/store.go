package grpcfront

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/actors/priority"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/compression"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// parcel is one call's messages on their way to the log.
type parcel struct {
	messages.Produce
	draft      messages.Draft
	topic      []byte
	properties record.Properties
	stored     chan error
	done       func(error)
}

var parcels = sync.Pool{New: func() any {
	p := &parcel{stored: make(chan error, 1)}
	p.done = func(err error) { p.stored <- err }
	return p
}}

func (p *parcel) recycle() {
	p.Release()
	p.draft = messages.Draft{Scratch: p.draft.Scratch}
	parcels.Put(p)
}

func (s *Service) sendHere(c *call, r *mqv2.SendMessageRequest) (*mqv2.SendMessageResponse, error) {
	const usualOverhead = 512
	topic, err := s.Broker.Topic(r.Messages[0].Topic.Name)
	if err != nil {
		return nil, err
	}
	p := parcels.Get().(*parcel)
	p.topic = append(p.topic[:0], topic.Name...)
	p.Begin(len(r.Messages[0].Body)+usualOverhead, p.done)
	limit := s.Broker.Config().MaxMessageSize
	room := limit
	defer func() { s.sends.give(limit - room) }()
	for _, m := range r.Messages {
		if m.SystemProperties.BodyEncoding == mqv2.Encoding_GZIP { // which no Remoting client could read
			if m.Body, err = s.expand(m.Body, room, limit-room); err != nil {
				return nil, err
			}
			room -= len(m.Body)
		}
		if err := s.pack(c, p, topic, m); err != nil {
			return nil, err
		}
	}
	to, err := s.Broker.Destination(p.topic, nil)
	if err != nil {
		return nil, err
	}
	to.Produce(&p.Produce)
	if err := <-p.stored; err != nil {
		return nil, err
	}
	defer p.recycle()
	return s.receipts(p, r), nil
}

// expand takes the plain body's size from the budget for sends, which has seen only the compressed one, unless it fails.
func (s *Service) expand(body []byte, room, expanded int) ([]byte, error) {
	s.expanding <- struct{}{}
	defer func() { <-s.expanding }()
	if s.sends.isOverdrawnBeside(len(body) + expanded) {
		return nil, s.sends.full()
	}
	plain, err := compression.Expand(body, room)
	s.sends.overdraw(len(plain))
	return plain, recode(mqv2.Code_MESSAGE_CORRUPTED, err)
}

func (s *Service) pack(c *call, p *parcel, topic *state.Topic, m *mqv2.Message) error {
	system, d := m.SystemProperties, &p.draft
	kind := typeOf(system)
	if sole := soleType(topic); sole != mqv2.MessageType_MESSAGE_TYPE_UNSPECIFIED && sole != kind {
		return refuse(mqv2.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "topic %s takes %s messages, not %s ones", topic.Name, sole, kind)
	}
	p.properties = appendProperties(p.properties[:0], m)
	d.Message = record.Message{Topic: p.topic, Body: m.Body, Properties: p.properties, BornHost: c.from, QueueID: system.QueueId}
	if d.BornTime = system.BornTimestamp.AsTime().UnixMilli(); d.BornTime == 0 {
		d.BornTime = time.Now().UnixMilli()
	}
	d.Group, d.MaxReconsumeTimes = p.topic, -1 // gRPC producers have no group, and are checked by topic
	if err := s.Broker.Prepare(d); err != nil {
		return err
	}
	// A retry topic's rule may have chosen another, to which this parcel does not go.
	if string(d.Topic) != topic.Name {
		return refuse(mqv2.Code_ILLEGAL_TOPIC, "topic %s takes no sends through gRPC now", topic.Name)
	}
	p.Add(d)
	return nil
}

func appendProperties(p record.Properties, m *mqv2.Message) record.Properties {
	system := m.SystemProperties
	add := func(name, value string) {
		if name != "" && value != "" { // every reader of a record, RocketMQ's too, would pass over it
			p = p.Add(name, []byte(value))
		}
	}
	for name, value := range m.UserProperties {
		add(name, value)
	}
	add(record.PropertyUniqKey, system.MessageId)
	add(record.PropertyTags, system.GetTag())
	add(record.PropertyKeys, strings.Join(system.Keys, " "))
	add(propertyMessageGroup, system.GetMessageGroup())
	add(propertyTraceContext, system.GetTraceContext())
	add(propertyBornHost, system.BornHost)
	add(propertyLiteTopic, system.GetLiteTopic())
	if system.Priority != nil {
		add(priority.Property, strconv.Itoa(int(*system.Priority)))
	}
	if due := system.DeliveryTimestamp; due != nil {
		add(timer.PropertyDeliverAt, strconv.FormatInt(due.AsTime().UnixMilli(), 10))
	}
	if system.MessageType == mqv2.MessageType_TRANSACTION {
		add(record.PropertyHalf, "true")
		if seconds := system.OrphanedTransactionRecoveryDuration.GetSeconds(); seconds > 0 {
			add(record.PropertyCheckImmunity, strconv.FormatInt(seconds, 10))
		}
	}
	return p
}

func (s *Service) receipts(p *parcel, r *mqv2.SendMessageRequest) *mqv2.SendMessageResponse {
	results, entries := make([]*mqv2.SendResultEntry, len(p.Sends)), p.Entries
	for i := range p.Sends {
		send := &p.Sends[i]
		result := &mqv2.SendResultEntry{Status: statusOf(send.Err), MessageId: r.Messages[i].SystemProperties.MessageId}
		if results[i] = result; send.Err != nil {
			continue
		}
		if p.Shortfall != 0 {
			result.Status = statusOf(remoting.Errorf(p.Shortfall, "the message is stored, but not yet as safely as this broker promises"))
		}
		stored := entry.Entry(entries[:send.Size])
		result.Offset, result.RecallHandle = stored.Record().QueueOffset(), text(send.Receipt[timer.ReceiptHandle])
		if stored.Kind() == entry.Half {
			result.TransactionId = s.transactionID(stored.Record().Position())
		}
		entries = entries[send.Size:]
	}
	return &mqv2.SendMessageResponse{Status: overall(results), Entries: results}
}
