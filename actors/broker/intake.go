package broker

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/topic"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// A Java consumer traces only messages that name a region, and none whose TRACE_ON is false. A receipt says both too.
const (
	PropertyRegion  = "MSG_REGION"
	PropertyTraceOn = "TRACE_ON"
	Region          = "DefaultRegion"
)

// Rule gives a draft the meaning that its properties ask for, or refuses it. It may change the
// draft's kind, topic, queue and properties, but not the bytes that they point at. It must not block.
type Rule func(*messages.Draft) error

type intake struct {
	cluster   []byte
	rules     []Rule
	triggers  map[string]bool
	keyPrefix uint64
	keys      *atomic.Uint64
}

func newIntake(cluster string) intake {
	var prefix [8]byte
	_, _ = rand.Read(prefix[:]) // never fails
	return intake{cluster: []byte(cluster), triggers: map[string]bool{}, keyPrefix: binary.BigEndian.Uint64(prefix[:]), keys: new(atomic.Uint64)}
}

// AddRule adds a rule while the broker starts. All rules run, in the order added, on a message that has any
// rule's trigger among its properties or is sent to a retry topic. Other messages pay nothing for them.
func (b *Broker) AddRule(rule Rule, triggers ...string) {
	b.intake.rules = append(b.intake.rules, rule)
	for _, name := range triggers {
		b.intake.triggers[name] = true
	}
}

// Prepare checks a producer's message and completes it for [messages.Produce.Add]. It does not block.
func (b *Broker) Prepare(d *messages.Draft) error {
	const innerBatchFlags = 0xC0
	cfg := b.Config()
	// The Go client's helper makes replies without a body.
	if limit := cfg.MaxMessageSize; len(d.Body) == 0 && !d.Properties.IsReply() || len(d.Body) > limit {
		return remoting.Errorf(remoting.MessageIllegal, "a body has 1 to %d bytes (maxMessageSize), not %d", limit, len(d.Body))
	}
	d.Kind, d.Tag, d.Trailer, d.ClampQueue, d.Receipt, d.StoreHost = entry.Message, nil, nil, false, nil, b.Addr
	d.SysFlag &^= record.FlagTransaction | innerBatchFlags

	var hasKey, hasOurs bool
	special := bytes.HasPrefix(d.Topic, []byte(remoting.RetryPrefix))
	for name, value := range d.Properties.All() {
		switch string(name) {
		case record.PropertyTags:
			d.Tag = value
		case record.PropertyUniqKey:
			hasKey = true
		case record.PropertyCluster, PropertyRegion, PropertyTraceOn:
			hasOurs = true
		case record.PropertyKeys, "WAIT":
		default:
			special = special || b.intake.triggers[string(name)]
		}
	}
	if hasOurs {
		d.Properties = d.Properties.Without(record.PropertyCluster, PropertyRegion, PropertyTraceOn)
	}
	d.Scratch = append(d.Scratch[:0], d.Properties...).Add(record.PropertyCluster, b.intake.cluster)
	if !hasKey && !d.InBatch {
		d.Scratch = d.Scratch.Add(record.PropertyUniqKey, fmt.Appendf(nil, "%016X%016X", b.intake.keyPrefix, b.intake.keys.Add(1)))
	}
	d.Scratch = withTraceHints(d.Scratch, cfg.TraceOn)
	d.Properties = d.Scratch

	if special {
		for _, rule := range b.intake.rules {
			if err := rule(d); err != nil {
				return err
			}
		}
	}
	if len(d.Properties) > record.MaxPropertiesSize {
		return remoting.Errorf(remoting.MessageIllegal, "the properties take %d bytes with those that the broker adds, over the limit of %d",
			len(d.Properties), record.MaxPropertiesSize)
	}
	return nil
}

// withTraceHints leaves the hints out of properties that are nearly full, so that they never cost a send.
func withTraceHints(p record.Properties, traceOn bool) record.Properties {
	const nearlyFull = record.MaxPropertiesSize - 1024
	if len(p) > nearlyFull {
		return p
	}
	if !traceOn {
		p = p.Add(PropertyTraceOn, []byte("false"))
	}
	return p.Add(PropertyRegion, []byte(Region))
}

// Destination returns the actor that takes a topic's sends, or why there can be none. It does not block.
func (b *Broker) Destination(name, template []byte) (*topic.Handle, error) {
	if h := b.Topics.Find(name); h != nil {
		return h, h.Sendable()
	}
	if err := catalog.CheckSendable(string(name)); err != nil {
		return nil, err
	}
	if b.Journal.Store().Topics.Named(string(name)) == nil {
		if _, err := b.Catalog.TopicForFirstSend(string(name), string(template), 0); err != nil {
			return nil, err
		}
	}
	return b.Topics.Open(string(name)), nil
}
