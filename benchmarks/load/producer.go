package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// A send's opaque is even, and that of the request which ends its transaction is the next one.
const maxSendsPerProducer = (math.MaxInt32 - firstOpaque) / 2

// fate is what a producer knows of a send.
type fate uint8

const (
	unanswered   fate = iota
	ending            // a half message, whose commit or rollback is not yet acknowledged
	refused           // may or may not be stored
	acknowledged      // must be delivered
	withdrawn         // must never be delivered
)

type send struct {
	at     time.Duration
	offset int64 // as acknowledged; until then, the least that it may be
	fate   fate
}

// producer is one connection that sends to all of a broker's queues in turn.
type producer struct {
	*wire
	number  int
	broker  *broker
	stock   stock
	grpc    *grpcSender // in place of the stock
	latency histogram

	sends     []send
	ends      []int64 // of each queue, as far as acknowledgements tell
	halves    map[int]half
	settled   int // sends whose fate is known
	accepted  int // those of them that were not refused
	reordered int64
}

// produce sends until the run's limits are reached and every send has been answered.
func (r *run) produce(ctx context.Context) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	producers, ctx := errgroup.WithContext(ctx)
	n := len(r.brokers) * r.Connections
	var gap time.Duration // between the sends of one producer
	if r.Paced {
		gap = time.Duration(n*r.Batch) * time.Second / time.Duration(r.Rate)
	}
	for _, b := range r.brokers {
		var templates []*sendTemplate
		for _, s := range r.shapes {
			templates = append(templates, newSendTemplate(r, b, s))
		}
		for range r.Connections {
			p := &producer{number: len(r.producers), broker: b, latency: r.sent.histogram(), ends: make([]int64, len(b.queues)), halves: map[int]half{}}
			var err error
			if r.sendsOverGRPC() {
				p.grpc, err = r.newGRPCSender(ctx, p)
			} else {
				p.stock = newStock(templates, r.InFlight)
				p.wire, err = r.dial(ctx, b.addr, gap)
			}
			if err != nil {
				return err
			}
			r.producers = append(r.producers, p)
		}
	}
	total := (int(r.Count) + r.Batch - 1) / r.Batch
	if r.Paced && total/n >= maxSendsPerProducer {
		return fmt.Errorf("%d sends are too many for %d connections", total, n)
	}
	finishChaos := r.startChaos(ctx, hangUp)
	r.sent.start = r.now()
	for i, p := range r.producers {
		quota := (total + n - 1 - i) / n
		producers.Go(func() error {
			if r.Paced {
				return p.sendOnSchedule(ctx, quota, r.sent.start+gap*time.Duration(i)/time.Duration(n), gap)
			}
			return p.sendFlatOut(quota)
		})
	}
	failed := producers.Wait() != nil
	if err := finishChaos(); !failed {
		return err
	}
	return context.Cause(ctx) // the first failure, not the closed connections that followed it
}

// sendFlatOut keeps the window full until quota sends are accepted or the time is up.
func (p *producer) sendFlatOut(quota int) error {
	for {
		inFlight, now := len(p.sends)-p.settled, p.now()
		room := min(p.InFlight-inFlight, quota-p.accepted-inFlight, maxSendsPerProducer-len(p.sends))
		if p.Duration > 0 && now-p.sent.start >= p.Duration {
			room = 0
		}
		if room+inFlight == 0 {
			return nil
		}
		for range room {
			p.sends = append(p.sends, send{at: now, offset: p.ends[p.queueOf(len(p.sends))]})
		}
		if err := p.write(len(p.sends)-room, len(p.sends)); err != nil {
			return err
		}
		if err := p.collect(); err != nil {
			return err
		}
	}
}

func (p *producer) queueOf(send int) int { return p.rota[(send+p.number)%len(p.rota)] }

// write sends p.sends[from:to].
func (p *producer) write(from, to int) error {
	if p.grpc != nil {
		return p.grpc.write(from, to)
	}
	var times sendTimes
	for i := from; i < to; i++ {
		if i == from || p.sends[i].at != p.sends[i-1].at {
			times = p.sendTimes(p.sends[i].at)
		}
		template, frame := p.stock.take()
		template.patch(frame, int32(firstOpaque+2*i), p.queueOf(i), newMessageID(p.number, i*p.Batch), &times)
		p.signer.sign(frame)
		if !p.stock.usedUp() && i < to-1 {
			continue
		}
		if from == 0 {
			if err := p.extendDeadline(); err != nil {
				return err
			}
		}
		if _, err := p.conn.Write(p.stock.taken()); err != nil {
			return p.explain(err)
		}
	}
	return nil
}

func (p *producer) collect() (err error) {
	before := p.accepted
	if p.grpc != nil {
		err = p.grpc.round()
	} else {
		err = p.round(p.onResponse)
	}
	p.sent.add((p.accepted-before)*p.Batch, p.now())
	return err
}

func (p *producer) onResponse(response *remoting.Frame, now time.Duration) error {
	i, awaited := (int(response.Opaque)-firstOpaque)>>1, fate(response.Opaque&1)
	if i < 0 || i >= len(p.sends) || p.sends[i].fate != awaited {
		return errUnasked(response)
	}
	s := &p.sends[i]
	switch {
	case awaited == ending:
		return p.onTransactionEnded(i, response, now)
	case response.Code != remoting.Success:
		s.fate = refused
		if p.kind == transactional {
			s.fate = withdrawn // nobody will commit it
		}
		p.settled++
		return p.refused("a send", response)
	}
	offset, ok := remoting.ParseInt(response.Fields.Get("queueOffset"))
	if !ok {
		return errors.New("a send was acknowledged without a queue offset")
	}
	if p.kind == transactional {
		return p.onHalfStored(i, offset, response)
	}
	if p.kind == plain {
		if offset < s.offset {
			p.reordered++
		}
		end := &p.ends[p.queueOf(i)]
		s.offset, *end = offset, max(*end, offset+int64(p.Batch))
	}
	p.accept(s, acknowledged, now)
	return nil
}

func (p *producer) accept(s *send, outcome fate, now time.Duration) {
	s.fate, p.served = outcome, true
	p.settled++
	p.accepted++
	p.latency.add(now - s.at)
}
