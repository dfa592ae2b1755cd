package grpcfront

import (
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func filterTypeOf(f *mqv2.FilterExpression) string {
	if f.GetType() == mqv2.FilterType_SQL {
		return filter.TypeSQL92
	}
	return filter.TypeTag
}

// popOf takes the group's order from the broker, not from the client's settings, so it works on any node at once.
func popOf(r *mqv2.ReceiveMessageRequest, group *remoting.GroupConfig) pop.Request {
	return pop.Request{
		Group: group.Name, Topic: r.MessageQueue.Topic.Name, QueueID: messages.AnyQueue, FromLast: true,
		MaxMessages: min(int(r.BatchSize), pop.MaxMessages), Invisible: r.InvisibleDuration.AsDuration(), Wait: r.LongPollingTimeout.AsDuration(),
		FilterType: filterTypeOf(r.FilterExpression), Expression: r.FilterExpression.GetExpression(),
		Ordered: group.ConsumeOrderly || group.ConsumesLiteTopics(), Whole: !r.AutoRenew, AttemptID: r.GetAttemptId(),
	}
}

func (s *Service) watchHere(c *call, r *mqv2.ReceiveMessageRequest) (*mqv2.Watched, error) {
	group, err := s.Broker.Catalog.Group(r.Group.Name)
	if err != nil {
		return nil, err
	}
	serve, err := s.servingPops(c, group, s.Pops.Await)
	if err != nil {
		return nil, err
	}
	result, err := s.pop(c, serve, popOf(r, group))
	return &mqv2.Watched{Ready: result.Ready}, err
}

// takeHere pops, and sets aside the messages whose attempts have run out.
func (s *Service) takeHere(c *call, r *mqv2.ReceiveMessageRequest) (*mqv2.Taken, error) {
	group, err := s.Broker.Catalog.Group(r.Group.Name)
	if err != nil {
		return nil, err
	}
	serve, err := s.servingPops(c, group, s.Pops.Pop)
	if err != nil {
		return nil, err
	}
	request := popOf(r, group)
	result, err := s.pop(c, serve, request)
	if err != nil {
		return nil, err
	}
	c.release = func() { s.free(result) }
	taken := &mqv2.Taken{Records: result.Records[:0], ReceiptHandles: make([]string, 0, request.MaxMessages)}
	h := handle{Receipt: receiptOf(&request, result), master: s.name}
	if !r.AutoRenew {
		h.expiresAt = result.PoppedAt + request.Invisible.Milliseconds()
	}
	for stored := range pop.Records(result.Records) {
		h.QueueID, h.offset = stored.QueueID(), stored.QueueOffset()
		// One that cannot be set aside is delivered once more, which keeps its place in the order.
		if stored.ReconsumeTimes() > group.RetryMaxTimes && s.setAside(h, stored.Position()) == nil {
			continue
		}
		taken.Records, taken.ReceiptHandles = append(taken.Records, stored...), append(taken.ReceiptHandles, h.String())
	}
	return taken, nil
}

func receiptOf(r *pop.Request, result pop.Result) pop.Receipt {
	return pop.Receipt{Group: r.Group, Topic: r.Topic, PoppedAt: result.PoppedAt, Ordered: r.Ordered}
}

func (s *Service) free(result pop.Result) {
	if result.Reserved > 0 {
		byteslice.Put(result.Records)
		s.replies.give(result.Reserved)
	}
}

// pop waits for a request's answer, or for the end of the call.
func (s *Service) pop(c *call, serve func(pop.Request), request pop.Request) (pop.Result, error) {
	r := &receiver{service: s, request: request, done: make(chan struct{})}
	request.Receiver, request.Asker = r, c
	serve(request)
	c.waitFor(r.done)
	if r.settled.CompareAndSwap(false, true) {
		return pop.Result{}, nil
	}
	<-r.done
	return r.result, r.err
}

// waitFor also returns once the call has a reason to stop waiting.
func (c *call) waitFor(done <-chan struct{}) {
	for {
		var again <-chan time.Time
		if c.stays != nil {
			again = time.After(2 * routeFresh)
		}
		select {
		case <-again:
			if c.stays() {
				continue
			}
		case <-done:
		case <-c.Done():
		case <-c.service.running.Done():
		}
		return
	}
}

// receiver is settled by its answer or by its caller's leaving, whichever comes first.
type receiver struct {
	service *Service
	request pop.Request
	settled atomic.Bool
	done    chan struct{}
	result  pop.Result
	err     error
}

func (r *receiver) Reserve(bytes int) bool { return r.service.replies.take(bytes) }

func (r *receiver) Unreserve(bytes int) { r.service.replies.give(bytes) }

func (r *receiver) Gone() bool { return r.settled.Load() }

func (r *receiver) Deliver(result pop.Result) {
	if r.settled.CompareAndSwap(false, true) {
		r.result = result
		close(r.done)
		return
	}
	receipt := receiptOf(&r.request, result)
	for stored := range pop.Records(result.Records) {
		receipt.QueueID = stored.QueueID()
		// If this fails, the message comes back with its invisible time.
		r.service.Pops.Extend(&pop.Extension{Receipt: receipt, Offset: stored.QueueOffset(), Suspend: true, Done: func(int64, error) {}})
	}
	r.service.free(result)
}

func (r *receiver) Fail(err error) {
	if r.settled.CompareAndSwap(false, true) {
		r.err = err
		close(r.done)
	}
}
