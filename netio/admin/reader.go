package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// pullSize is the most messages that RocketMQ gives at once.
const pullSize = 32

// Flags of a pull.
const mayBeHeld, bringsFilter = 2, 4

// Reading is which of a topic's messages are wanted.
type Reading struct {
	Topic     string
	Tags      string // such as "a || b"
	SQL       string // a condition on the properties
	BodyLimit int    // bytes to keep of each body; 0 for all
}

// Reader reads a topic without touching any group's offsets. One goroutine at a time may use it.
type Reader struct {
	Reading
	client  *Client
	filters []filter.Filter
	cursors []*cursor
}

// cursor is a place in one queue. It starts at the queue's end.
type cursor struct {
	broker    Broker
	queueID   int32
	low, next int64
}

// Read notes where a topic's queues end: [Reader.Last] and [Reader.Since] read up to there, and [Reader.Follow] from there.
func (c *Client) Read(ctx context.Context, wanted Reading) (*Reader, error) {
	r := &Reader{Reading: wanted, client: c}
	// Both are checked here: RocketMQ's broker compares only the hashes of tags, and by default refuses SQL.
	for language, expression := range map[string]string{filter.TypeTag: wanted.Tags, filter.TypeSQL92: wanted.SQL} {
		if expression == "" {
			continue
		}
		compiled, err := filter.Compile(language, expression)
		if err != nil {
			return nil, err
		}
		if compiled != nil {
			r.filters = append(r.filters, compiled)
		}
	}
	var err error
	if r.cursors, err = r.findQueues(ctx); err != nil {
		return nil, err
	}
	return r, ForEach(r.cursors, func(q *cursor) (err error) {
		q.low, q.next, err = c.reach(ctx, q.broker.Addr, r.Topic, q.queueID)
		return err
	})
}

func (r *Reader) findQueues(ctx context.Context) (cursors []*cursor, err error) {
	holders, err := r.client.Holders(ctx, r.Topic)
	for _, h := range holders {
		for id := range h.Queues.ReadQueues {
			cursors = append(cursors, &cursor{broker: h.Broker, queueID: id})
		}
	}
	return cursors, err
}

// pull returns the wanted messages of one pull, and where the next starts.
func (r *Reader) pull(ctx context.Context, q *cursor, offset, count int64, hold time.Duration) (messages []*Message, next int64, err error) {
	flags, tags := bringsFilter, r.Tags
	if hold > 0 {
		flags |= mayBeHeld
	}
	if tags == "" {
		tags = "*"
	}
	response, err := r.client.Call(ctx, q.broker.Addr, Request(remoting.PullMessage, "consumerGroup", toolsGroup, "topic", r.Topic,
		"queueId", q.queueID, "queueOffset", offset, "maxMsgNums", min(count, pullSize), "sysFlag", flags, "commitOffset", 0,
		"suspendTimeoutMillis", hold.Milliseconds(), "subscription", tags, "subVersion", 0, "expressionType", filter.TypeTag))
	if err := unless(err, remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved); err != nil {
		return nil, offset, err
	}
	fields := response.Fields.Reader()
	if next = fields.Int64("nextBeginOffset"); fields.Err() != nil {
		return nil, offset, fmt.Errorf("reading the answer of %s: %w", q.broker.Addr, fields.Err())
	}
	if messages, err = decodeMessages(response.Body, q.broker, r.BodyLimit); err != nil {
		return nil, offset, err
	}
	// A stretch that the filter passed over is progress; nothing at all means that the queue has been cut short.
	if hold == 0 && next <= offset && response.Code != remoting.PullRetryImmediately {
		next = q.next
	}
	return slices.DeleteFunc(messages, func(m *Message) bool {
		return slices.ContainsFunc(r.filters, func(f filter.Filter) bool { return !f.Matches(m.properties) })
	}), next, nil
}

// stretch is the unread part of a range of one queue.
type stretch struct {
	queue      *cursor
	from, upTo int64
	ready      []*Message
}

// refill leaves ready empty only at the end.
func (r *Reader) refill(ctx context.Context, s *stretch) (err error) {
	for len(s.ready) == 0 && s.from < s.upTo && err == nil {
		s.ready, s.from, err = r.pull(ctx, s.queue, s.from, s.upTo-s.from, 0)
		s.ready = slices.DeleteFunc(s.ready, func(m *Message) bool { return m.Offset >= s.upTo })
	}
	return err
}

// Last returns the newest wanted messages, oldest first.
func (r *Reader) Last(ctx context.Context, count int) ([]*Message, error) {
	newest := []*Message{}
	for queues := range slices.Chunk(r.cursors, parallelCalls) {
		found, err := Each(queues, func(q *cursor) ([]*Message, error) { return r.lastOf(ctx, q, count) })
		if err != nil {
			return nil, err
		}
		newest = append(newest, slices.Concat(found...)...)
		slices.SortFunc(newest, (*Message).compare)
		newest = lastN(newest, count)
	}
	return newest, nil
}

func lastN(messages []*Message, count int) []*Message {
	return slices.Delete(messages, 0, max(len(messages)-count, 0))
}

// lastOf reads backwards, in stretches that double, since a queue can be read only forwards.
func (r *Reader) lastOf(ctx context.Context, q *cursor, count int) (found []*Message, err error) {
	for upTo, span := q.next, int64(count); upTo > q.low && len(found) < count; upTo, span = upTo-span, span*2 {
		var earlier []*Message
		for s := (stretch{queue: q, from: max(upTo-span, q.low), upTo: upTo}); s.from < s.upTo; s.ready = nil {
			if err := r.refill(ctx, &s); err != nil {
				return nil, err
			}
			earlier = lastN(append(earlier, s.ready...), count-len(found))
		}
		found = append(earlier, found...)
	}
	return found, nil
}

// Since hands over the wanted messages stored at or after a time, oldest first, until take returns an error.
func (r *Reader) Since(ctx context.Context, time int64, take func(*Message) error) error {
	stretches, err := Each(r.cursors, func(q *cursor) (s *stretch, err error) {
		s = &stretch{queue: q, upTo: q.next}
		if s.from, err = r.client.offsetAt(ctx, q.broker.Addr, r.Topic, q.queueID, time); err != nil {
			return nil, err
		}
		return s, r.refill(ctx, s)
	})
	if err != nil {
		return err
	}
	earlier := func(a, b *stretch) int { return a.ready[0].compare(b.ready[0]) }
	stretches = slices.DeleteFunc(stretches, func(s *stretch) bool { return len(s.ready) == 0 })
	for slices.SortFunc(stretches, earlier); len(stretches) > 0; {
		s := stretches[0]
		if m := s.ready[0]; m.Stored >= time { // RocketMQ 4 names the nearest offset, which may be before the time
			if err := take(m); err != nil {
				return err
			}
		}
		s.ready = s.ready[1:]
		if err := r.refill(ctx, s); err != nil {
			return err
		}
		if stretches = slices.Delete(stretches, 0, 1); len(s.ready) > 0 {
			at, _ := slices.BinarySearchFunc(stretches, s, earlier)
			stretches = slices.Insert(stretches, at, s)
		}
	}
	return nil
}
