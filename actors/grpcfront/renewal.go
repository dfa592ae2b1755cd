package grpcfront

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

// Limits on renewal.
const (
	MaxRenewal = 3 * time.Hour
	// MaxRenewed is how many messages a push consumer may hold before its receives are refused.
	MaxRenewed = 1 << 16

	changesAtOnce = 64
)

// lease is a delivery that stays invisible for as long as its consumer is connected.
type lease struct {
	group, topic *mqv2.Resource
	handle       string
	began        time.Time
	dueAt        time.Time // belongs to whoever renews

	mu      sync.Mutex // held while it is renewed, so that no renewal lands after the client's own change
	settled bool
}

func (l *lease) GetGroup() *mqv2.Resource { return l.group }

func (l *lease) GetTopic() *mqv2.Resource { return l.topic }

// renewAfter leaves half the invisible time for trying again.
func (s *Service) renewAfter() time.Duration {
	return min(s.Broker.Config().GRPCRenewInvisible, MaxInvisible) / 2
}

func (s *Service) checkRenewals(c *call) error {
	cl, err := s.clientOf(c)
	if err != nil {
		return err
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if len(cl.leases) >= MaxRenewed {
		return refuse(mqv2.Code_TOO_MANY_REQUESTS, "this client holds the limit of %d unacknowledged messages", MaxRenewed)
	}
	return nil
}

func leasesOf(r *mqv2.ReceiveMessageRequest, handles []string) []*lease {
	leases := make([]*lease, len(handles))
	for i, h := range handles {
		leases[i] = &lease{group: r.Group, topic: r.MessageQueue.Topic, handle: h}
	}
	return leases
}

func (s *Service) startRenewing(c *call, r *mqv2.ReceiveMessageRequest, handles []string) {
	cl, err := s.clientOf(c)
	if err != nil {
		return // the messages keep their first invisible time
	}
	now := time.Now()
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, l := range leasesOf(r, handles) {
		l.began, l.dueAt = now, now.Add(s.renewAfter())
		cl.leases[l.handle] = l
	}
}

func (s *Service) stopRenewing(c *call, encodedHandle string) {
	if cl := s.clients.find(keyOf(c)); cl != nil {
		if l := cl.dropLease(encodedHandle); l != nil {
			l.settle()
		}
	}
}

func (l *lease) settle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled = true
}

func (cl *session) dropLease(encodedHandle string) *lease {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	l := cl.leases[encodedHandle]
	delete(cl.leases, encodedHandle)
	return l
}

// renewDue does not wait.
func (s *Service) renewDue(cl *session, now time.Time) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.renewing {
		return
	}
	var due []*lease
	for _, l := range cl.leases {
		if now.Sub(l.began) > MaxRenewal {
			delete(cl.leases, l.handle)
		} else if now.After(l.dueAt) {
			due = append(due, l)
		}
	}
	if cl.renewing = len(due) > 0; !cl.renewing {
		return
	}
	go func(c *call) {
		forEach(due, func(l *lease) { s.renew(c, cl, l) })
		cl.mu.Lock()
		defer cl.mu.Unlock()
		cl.renewing = false
	}(cl.caller)
}

func (s *Service) renew(c *call, cl *session, l *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.settled {
		return
	}
	began := time.Now()
	if err := s.change(c, l, 2*s.renewAfter(), false); err == nil {
		l.dueAt = began.Add(s.renewAfter())
	} else if !isPassing(err) {
		cl.dropLease(l.handle)
	}
}

func (s *Service) change(c *call, l *lease, invisible time.Duration, suspend bool) error {
	h, err := parseHandle(l, l.handle)
	if err == nil {
		_, err = s.ops.changeInvisible.on(c, h.Topic, h.master, &mqv2.ChangeInvisibleDurationRequest{
			Group: l.group, Topic: l.topic, ReceiptHandle: l.handle, InvisibleDuration: durationpb.New(invisible), Suspend: &suspend,
		})
	}
	return err
}

// release lets the group's other members have messages now. One that fails comes back with its invisible time.
func (s *Service) release(c *call, leases []*lease, keepAttempt bool) {
	ctx, cancel := context.WithTimeout(s.running, relayTimeout)
	defer cancel()
	c = c.under(ctx)
	forEach(leases, func(l *lease) {
		l.settle()
		_ = s.change(c, l, 0, keepAttempt)
	})
}

// handBack is for messages that did not all reach their consumer. An SDK drops the part that did.
func (s *Service) handBack(c *call, r *mqv2.ReceiveMessageRequest, handles []string) {
	for _, h := range handles {
		s.stopRenewing(c, h)
	}
	s.release(c, leasesOf(r, handles), false)
}

func forEach(leases []*lease, do func(*lease)) {
	var group errgroup.Group
	group.SetLimit(changesAtOnce)
	for _, l := range leases {
		group.Go(func() error {
			do(l)
			return nil
		})
	}
	_ = group.Wait()
}
