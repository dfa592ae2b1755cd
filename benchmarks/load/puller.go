package load

import (
	"fmt"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	messagesPerRead = 32
	pullHold        = 15 * time.Second // as the Java push consumer asks
	maxOpenPulls    = 32               // on one connection that reads a backlog

	// stallLimit is the most that crashes may delay a message. It is below pullHold, so a held pull
	// that only its expiry ended is noticed.
	stallLimit = 5 * time.Second
)

// puller is one connection with at most one pull open on each of its queues. A pull's opaque is its queue's index.
type puller struct {
	*wire
	queues  []*queue
	follow  bool // lets the broker hold pulls, and goes on until the connection is closed
	latency histogram

	askedAt  []time.Duration // 0 for a queue with no open pull
	started  int             // queues that have had their first pull
	finished int
}

func (p *puller) pull() error {
	p.askedAt = make([]time.Duration, len(p.queues))
	for p.finished < len(p.queues) {
		for ; p.started < len(p.queues) && (p.follow || p.started-p.finished < maxOpenPulls); p.started++ {
			p.ask(p.started, p.now())
		}
		if err := p.round(p.onResponse); err != nil {
			return err
		}
	}
	return nil
}

func (p *puller) ask(i int, now time.Duration) {
	const commitsOffset, mayBeHeld, hasSubscription = 1, 2, 4
	q, flags := p.queues[i], int64(commitsOffset)
	e := p.begin(remoting.PullMessage, int32(i))
	if p.follow {
		flags |= mayBeHeld
	}
	if p.filter == nil {
		flags |= hasSubscription
		e.String("subscription", "*")
		e.String("expressionType", "TAG")
	} else {
		e.String("expressionType", p.filter.language)
	}
	e.String("consumerGroup", q.group)
	e.String("topic", q.topic)
	e.Int("queueId", int64(q.id))
	e.Int("queueOffset", q.next)
	e.Int("maxMsgNums", messagesPerRead)
	e.Int("sysFlag", flags)
	e.Int("commitOffset", q.next)
	e.Int("suspendTimeoutMillis", pullHold.Milliseconds())
	e.Int("subVersion", p.epochMillis(0))
	p.end()
	p.askedAt[i] = now
}

func (p *puller) onResponse(response *remoting.Frame, now time.Duration) error {
	i := int(response.Opaque)
	if i < 0 || i >= len(p.queues) || p.askedAt[i] == 0 {
		return errUnasked(response)
	}
	q := p.queues[i]
	switch response.Code {
	case remoting.Success, remoting.PullRetryImmediately:
		next, _ := remoting.ParseInt(response.Fields.Get("nextBeginOffset"))
		if next <= q.next {
			if response.Code == remoting.Success {
				return fmt.Errorf("a pull of %s queue %d at offset %d said to go on from %d", q.topic, q.id, q.next, next)
			}
			p.lastRefusal = responseError("a pull", response)
			break
		}
		q.next, p.served = next, true
		if !p.follow {
			p.latency.add(now - p.askedAt[i])
		}
		p.received.add(p.take(q, response.Body, now), now)
	case remoting.PullNotFound:
		if p.served = true; !p.follow {
			p.askedAt[i] = 0
			p.finished++
			return nil
		}
	default:
		if err := p.refused("a pull", response); err != nil {
			return err
		}
	}
	p.ask(i, now)
	return nil
}

// take notes each message of a response, and returns how many were intact.
func (p *puller) take(q *queue, records []byte, now time.Duration) int {
	before := len(q.sightings)
	q.damaged += p.eachIntact(records, func(message record.Record, id messageID, due time.Duration) {
		if int(message.QueueID()) != q.id || string(message.Topic()) != q.topic {
			q.damaged++
			return
		}
		q.sightings = append(q.sightings, sighting{id, message.QueueOffset()})
		if now < due {
			q.early++
		}
		if p.follow {
			p.latency.add(now - due)
		}
		if p.holdsPulls() && (!p.follow || p.Chaos && now-due > stallLimit) {
			q.stalled = append(q.stalled, id)
		}
	})
	return len(q.sightings) - before
}

func (r *run) eachIntact(records []byte, visit func(record.Record, messageID, time.Duration)) (damaged int64) {
	for len(records) > 0 {
		message, rest, err := record.Cut(records)
		if err != nil {
			return damaged + 1
		}
		if id, due, intact := r.bodies.open(message); intact {
			visit(message, id, due)
		} else {
			damaged++
		}
		records = rest
	}
	return damaged
}
