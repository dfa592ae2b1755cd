// Package retry brings a message that a consumer has failed on back to its group later, and in the end
// sets it aside in the group's dead-letter topic.
package retry

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// PropertyTopic names the topic that a retry or dead letter was sent to. Clients show it as the message's.
const PropertyTopic = "RETRY_TOPIC"

const (
	propertyOriginID = "ORIGIN_MESSAGE_ID"

	firstLevel = 3
)

// Retries is a broker's retries and dead letters. It is safe for concurrent use.
type Retries struct{ broker *broker.Broker }

// New adds the rule for sends to a retry topic, which must run before that of timers.
func New(b *broker.Broker) *Retries {
	r := &Retries{b}
	b.AddRule(r.divertExhausted)
	return r
}

// Failure is a consumer's word that it could not handle a message.
type Failure struct {
	Group    string
	Position int64 // of the message
	// Level is the delay level of the next attempt. 0 backs off by the attempts so far, and less gives up.
	Level int32
	// MaxRetries is negative to leave it to the group.
	MaxRetries int32
}

// SendBack stores a copy of the message for the next attempt, or as a dead letter.
func (r *Retries) SendBack(f Failure) error {
	cfg := r.broker.Config()
	group, err := r.broker.Catalog.Group(f.Group)
	switch {
	case err != nil:
		return err
	case cfg.BrokerPermission&remoting.PermWrite == 0:
		return remoting.Errorf(remoting.NoPermission, "this broker takes no messages back: its brokerPermission is %d", cfg.BrokerPermission)
	case group.RetryQueues <= 0:
		return nil // the group is set up to discard them
	}
	failed, err := r.broker.EntryAt(f.Position)
	if err != nil {
		return err
	}
	if !failed.Kind().InQueue() {
		return remoting.Errorf(remoting.SystemError, "the message at log position %d has not been delivered", f.Position)
	}
	m := r.nextAttempt(failed.Record())

	if attempts := failed.Record().ReconsumeTimes(); f.Level >= 0 && attempts < maxRetries(group, f.MaxRetries) {
		topic, err := r.writableTopic(remoting.RetryPrefix+group.Name, group.RetryQueues)
		if err != nil {
			return err
		}
		level := int64(f.Level)
		if level == 0 {
			level = firstLevel + int64(max(attempts, 0))
		}
		level = min(level, int64(len(cfg.MessageDelayLevel)))
		m.Properties = addIfRoom(m.Properties, timer.PropertyLevel, strconv.AppendInt(nil, level, 10))
		m.QueueID = rand.N(min(group.RetryQueues, topic.WriteQueues))
		return r.store(timer.AppendParked(nil, topic, m, timer.LevelDue(cfg, level, time.Now())))
	}
	topic, err := r.writableTopic(remoting.DLQPrefix+group.Name, 1)
	if err != nil {
		return err
	}
	m.QueueID = 0
	return r.store(topic.AppendMessage(nil, m))
}

func (r *Retries) nextAttempt(failed record.Record) record.Message {
	m := failed.Message()
	m.StoreHost, m.PreparedPosition = r.broker.Addr, 0
	m.ReconsumeTimes = min(m.ReconsumeTimes, math.MaxInt32-1) + 1
	m.Properties = addIfRoom(m.Properties.Without(timer.Properties()...), PropertyTopic, m.Topic)
	m.Properties = addIfRoom(m.Properties, propertyOriginID, record.AppendID(nil, failed.StoreHost(), failed.Position()))
	return m
}

// addIfRoom adds a property that is not there yet, unless clients could then not read the message.
func addIfRoom(p record.Properties, name string, value []byte) record.Properties {
	if added := p.Add(name, value); p.Get(name) == nil && len(added) <= record.MaxPropertiesSize {
		return added
	}
	return p
}

func maxRetries(group *remoting.GroupConfig, asked int32) int32 {
	if asked < 0 {
		return group.RetryMaxTimes
	}
	return asked
}

func (r *Retries) writableTopic(name string, queues int32) (*state.Topic, error) {
	if err := r.broker.Catalog.EnsureTopics(remoting.NewTopicConfig(name, queues)); err != nil {
		return nil, err
	}
	topic, err := r.broker.Topic(name)
	if err == nil && (topic.Perm&remoting.PermWrite == 0 || topic.WriteQueues == 0) {
		err = remoting.Errorf(remoting.NoPermission, "topic %s takes no messages: its perm is %d and it has %d write queues", name, topic.Perm, topic.WriteQueues)
	}
	return topic, err
}

// store keeps out of the disk's reserve. A consumer that is refused holds on to the message.
func (r *Retries) store(entries []byte) error {
	return r.broker.Journal.Await(&messages.Append{Entries: entries})
}

// divertExhausted is the rule for a client that sends the next attempt itself, as it does when a send-back has
// failed or an orderly consumer gives up.
func (r *Retries) divertExhausted(d *messages.Draft) error {
	name, isRetry := bytes.CutPrefix(d.Topic, []byte(remoting.RetryPrefix))
	if !isRetry {
		return nil
	}
	group, err := r.broker.Catalog.ExistingGroup(string(name))
	if err != nil {
		if !r.broker.Config().AutoCreateSubscriptionGroup {
			return err
		}
		group = new(remoting.NewGroupConfig(string(name)))
	}
	d.ClampQueue = true // the client may have chosen from the template's queues
	// An orderly group, which holds locks, would get a retry out of order.
	if d.ReconsumeTimes > maxRetries(group, d.MaxReconsumeTimes) || r.broker.Journal.Store().Locks.HeldByGroup(group.Name) {
		d.Topic, d.QueueID, d.Properties = []byte(remoting.DLQPrefix+group.Name), 0, d.Properties.Without(timer.Properties()...)
	}
	return nil
}
