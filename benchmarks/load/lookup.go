package load

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const maxOpenLookups = 32

func (r *run) lookUp(ctx context.Context) error {
	if err := r.fill(ctx); err != nil {
		return err
	}
	// Reading back comes first, since RocketMQ may still be indexing keys when a queue has reached its end.
	if err := r.readBack(ctx); err != nil {
		return err
	}
	var found meter
	return r.measure(ctx, "look up", &found, func(ctx context.Context) error {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		group, ctx := errgroup.WithContext(ctx)
		for _, p := range r.producers {
			group.Go(func() error {
				w, err := r.dial(ctx, p.broker.addr, 0)
				if err != nil {
					return err
				}
				return (&seeker{wire: w, sender: p, found: &found, latency: found.histogram(), askedAt: map[int32]time.Duration{}}).seek()
			})
		}
		return group.Wait()
	})
}

// seeker is one connection that looks up each message of one producer. A lookup's opaque is the message's number.
type seeker struct {
	*wire
	sender  *producer
	found   *meter
	latency histogram
	askedAt map[int32]time.Duration
}

func (s *seeker) seek() error {
	for order := rand.Perm(len(s.sender.sends) * s.Batch); len(order)+len(s.askedAt) > 0; {
		for now := s.now(); len(order) > 0 && len(s.askedAt) < min(s.InFlight, maxOpenLookups); order = order[1:] {
			if s.sender.sends[order[0]/s.Batch].fate == acknowledged {
				s.ask(int32(order[0]), now)
			}
		}
		if len(s.askedAt) > 0 {
			if err := s.round(s.onResponse); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *seeker) ask(sequence int32, now time.Duration) {
	var key [keySize]byte
	putHex(key[:], s.id)
	putHex(key[keySize/2:], uint64(newMessageID(s.sender.number, int(sequence))))
	e := s.begin(remoting.QueryMessage, sequence)
	e.String("topic", s.sender.broker.queues[s.sender.queueOf(int(sequence)/s.Batch)].topic)
	e.Plain("key", key[:])
	e.Int("maxNum", messagesPerRead)
	e.Int("beginTimestamp", 0)
	e.Int("endTimestamp", math.MaxInt64)
	e.String("_UNIQUE_KEY_QUERY", "true")
	s.end()
	s.askedAt[sequence] = now
}

func (s *seeker) onResponse(response *remoting.Frame, now time.Duration) error {
	askedAt, asked := s.askedAt[response.Opaque]
	if !asked {
		return errUnasked(response)
	}
	if response.Code != remoting.Success {
		s.ask(response.Opaque, askedAt)
		return s.refused("a lookup", response)
	}
	// RocketMQ adds messages whose keys have the same hash, and leaves it to the client to drop them.
	wanted, found := newMessageID(s.sender.number, int(response.Opaque)), false
	s.eachIntact(response.Body, func(_ record.Record, id messageID, _ time.Duration) { found = found || id == wanted })
	if !found {
		return fmt.Errorf("the lookup of key %016X%016X did not find its message", s.id, wanted)
	}
	delete(s.askedAt, response.Opaque)
	s.served = true
	s.latency.add(now - askedAt)
	s.found.add(1, now)
	return nil
}
