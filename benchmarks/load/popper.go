package load

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	popHold          = time.Second
	backlogInvisible = time.Minute // as the Java client asks
)

// receipt is what became of one delivery of a popped message.
type receipt uint8

const (
	ackUnanswered receipt = iota
	ackWithheld           // the message must come back
	ackUnsure             // refused or late, so the message may come back
	ackBinding            // the message must not come back
)

type delivery struct {
	id        messageID
	at        time.Duration
	hiddenTil time.Duration // the earliest that its invisible time can end
	receipt   receipt
}

// popper is one connection with a pop open on each of its queues, which acknowledges messages one by
// one, as the Java client does. Opaques number the queues, and then the deliveries.
type popper struct {
	*wire
	broker  *broker
	queues  []*queue
	latency histogram

	askedAt    []time.Duration // 0 for a queue with no open pop
	idle       []int           // those queues, longest idle first
	openAcks   int
	deliveries []delivery
	damaged    int64
	handle     []byte
}

func (p *popper) pop() error {
	p.askedAt = make([]time.Duration, len(p.queues))
	for i := range p.queues {
		p.idle = append(p.idle, i)
	}
	for {
		if p.openAcks < p.InFlight {
			for _, i := range p.idle {
				p.ask(i)
			}
			p.idle = p.idle[:0]
		}
		if err := p.round(p.onResponse); err != nil {
			return p.explainEnd(err)
		}
	}
}

func (p *popper) explainEnd(err error) error {
	if errors.Is(err, net.ErrClosed) && slices.ContainsFunc(p.deliveries, p.ackIsOverdue) {
		return fmt.Errorf("%w: %d acks of popped messages were still open", errSilence, p.openAcks)
	}
	return err
}

func (p *popper) ackIsOverdue(d delivery) bool {
	return d.receipt == ackUnanswered && p.now()-d.at > min(p.Timeout, p.Invisible)
}

func (p *popper) invisible() time.Duration {
	if p.Paced {
		return p.Invisible.Truncate(time.Millisecond)
	}
	return backlogInvisible
}

func (p *popper) ask(i int) {
	p.askedAt[i] = p.now()
	e := p.begin(remoting.PopMessage, int32(i))
	e.String("consumerGroup", p.group)
	e.String("topic", p.queues[i].topic)
	e.Int("queueId", int64(p.queues[i].id))
	e.Int("maxMsgNums", messagesPerRead)
	e.Int("invisibleTime", p.invisible().Milliseconds())
	e.Int("pollTime", popHold.Milliseconds())
	e.Int("bornTime", p.epochMillis(p.askedAt[i]))
	e.Int("initMode", 0)
	e.String("expType", "TAG")
	e.String("exp", "*")
	e.String("order", "false")
	p.end()
}

func (p *popper) onResponse(response *remoting.Frame, now time.Duration) error {
	i := int(response.Opaque)
	if d := i - len(p.queues); d >= 0 && d < len(p.deliveries) && p.deliveries[d].receipt == ackUnanswered {
		return p.onAcked(&p.deliveries[d], response, now)
	}
	if i < 0 || i >= len(p.queues) || p.askedAt[i] == 0 {
		return errUnasked(response)
	}
	askedAt := p.askedAt[i]
	p.askedAt[i], p.idle = 0, append(p.idle, i)
	switch response.Code {
	case remoting.Success:
		p.served = true
		if !p.Paced {
			p.latency.add(now - askedAt)
		}
		return p.take(p.queues[i].topic, response, askedAt, now)
	case remoting.PollingTimeout, remoting.PullNotFound:
		p.served = true
		return nil
	}
	return p.refused("a pop", response)
}

func (p *popper) take(topic string, response *remoting.Frame, askedAt, now time.Duration) (err error) {
	p.damaged += p.eachIntact(response.Body, func(message record.Record, id messageID, due time.Duration) {
		// It was popped no sooner than it was asked for and sent. The broker counts in whole milliseconds.
		d := delivery{id: id, at: now, hiddenTil: max(askedAt, due) + p.invisible() - time.Millisecond}
		cameBack := false
		if p.Paced && id.leftUnacked() {
			if _, cameBack = p.withheld.LoadOrStore(id, nil); !cameBack {
				d.receipt = ackWithheld
			}
		}
		if p.Paced && !cameBack {
			p.latency.add(now - due)
		}
		if d.receipt != ackWithheld && err == nil {
			err = p.ack(topic, p.handleOf(topic, message, response.Fields))
		}
		p.deliveries = append(p.deliveries, d)
	})
	return err
}

// retryTopic is where a message lies whose handle has that retry marker.
func (r *run) retryTopic(marker byte, topic string) string {
	switch marker {
	case '1':
		return remoting.RetryPrefix + r.group + "_" + topic
	case '2':
		return remoting.RetryPrefix + r.group + "+" + topic
	}
	return topic
}

// handleOf is the message's receipt handle, which clients build unless the record has one:
// startOffset popTime invisibleTime reviveQid retry brokerName queueId queueOffset.
func (p *popper) handleOf(topic string, message record.Record, fields remoting.Fields) []byte {
	if handle := message.Properties().Get("POP_CK"); handle != nil {
		return handle
	}
	marker := byte('0')
	for marker < '2' && string(message.Topic()) != p.retryTopic(marker, topic) {
		marker++
	}
	var scratch [16]byte
	place := append(strconv.AppendInt(append(scratch[:0], marker, ' '), int64(message.QueueID()), 10), ' ')
	h := strconv.AppendInt(p.handle[:0], message.QueueOffset(), 10)
	for entry := range bytes.SplitSeq(fields.Get("startOffsetInfo"), []byte(";")) {
		if start, found := bytes.CutPrefix(entry, place); found {
			h = append(h[:0], start...)
		}
	}
	for _, name := range [...]string{"popTime", "invisibleTime", "reviveQid"} {
		h = append(append(h, ' '), fields.Get(name)...)
	}
	h = append(append(append(h, ' ', marker, ' '), p.broker.name...), place[1:]...)
	p.handle = strconv.AppendInt(h, message.QueueOffset(), 10)
	return p.handle
}

func (p *popper) ack(topic string, handle []byte) error {
	var parts [8][]byte
	rest := handle
	for i := range parts {
		if parts[i], rest, _ = bytes.Cut(rest, []byte(" ")); len(parts[i]) == 0 {
			return fmt.Errorf("a pop gave the receipt handle %.200q, which lacks a part", handle)
		}
	}
	e := p.begin(remoting.AckMessage, int32(len(p.queues)+len(p.deliveries)))
	e.String("consumerGroup", p.group)
	e.String("topic", p.retryTopic(parts[4][0], topic))
	e.Bytes("queueId", parts[6])
	e.Bytes("offset", parts[7])
	e.Bytes("extraInfo", handle)
	p.end()
	p.openAcks++
	return nil
}

func (p *popper) onAcked(d *delivery, response *remoting.Frame, now time.Duration) error {
	p.openAcks--
	d.receipt = ackUnsure
	inTime := now < d.hiddenTil
	if response.Code != remoting.Success {
		if err := p.refused("an ack", response); inTime {
			return err
		}
		return nil // a broker may turn down a handle that has expired
	}
	if inTime {
		d.receipt = ackBinding
	}
	p.served = true
	p.received.add(1, now)
	return nil
}
