package grpcfront

import (
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/grpcio"
)

const (
	// MaxInvisible is RocketMQ's limit.
	MaxInvisible = 12 * time.Hour

	usualPoll  = 20 * time.Second
	retryPause = 50 * time.Millisecond
)

func checkInvisible(asked, least time.Duration) error {
	switch {
	case asked < least:
		return refuse(mqv2.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too small: the least is %d ms", least.Milliseconds())
	case asked > MaxInvisible:
		return refuse(mqv2.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too large: the most is %d ms", MaxInvisible.Milliseconds())
	}
	return nil
}

func (s *Service) checkReceive(c *call, r *mqv2.ReceiveMessageRequest) error {
	if err := c.mayConsume(r.Group, r.MessageQueue.GetTopic()); err != nil {
		return err
	}
	least := s.Broker.Config().GRPCMinInvisible
	if r.AutoRenew {
		if least = time.Millisecond; !c.relayed { // the node that renews chooses
			r.InvisibleDuration = durationpb.New(min(s.Broker.Config().GRPCRenewInvisible, MaxInvisible))
		}
	}
	return checkInvisible(r.InvisibleDuration.AsDuration(), least)
}

// pollTime leaves time for the answer to arrive before the client gives up.
func (s *Service) pollTime(c *call, r *mqv2.ReceiveMessageRequest) time.Duration {
	poll, margin := r.LongPollingTimeout.AsDuration(), 250*time.Millisecond
	if r.LongPollingTimeout == nil { // the first SDKs only add their request timeout to the deadline
		poll, margin = usualPoll, 1500*time.Millisecond
		if cl := s.clients.find(keyOf(c)); cl != nil {
			margin = max(margin, cl.stated().GetRequestTimeout().AsDuration()/2)
		}
	}
	if deadline, has := c.Deadline(); has {
		poll = min(poll, time.Until(deadline)-margin)
	}
	return min(max(poll, 0), broker.MaxHold)
}

func (s *Service) serveReceive(c *call, conn *grpcio.Conn, stream grpc.ServerStream) error {
	r := &mqv2.ReceiveMessageRequest{}
	size, err := conn.Decode(c, stream.RecvMsg, r)
	if err != nil {
		return err
	}
	var taken *mqv2.Taken
	if err = c.admit(&s.receives, size); err == nil {
		defer s.receives.give(size + MinCallCharge)
		taken, err = s.receive(c, r)
	}
	status := ok
	if err != nil {
		status = c.refused("ReceiveMessage", err)
	} else if len(taken.GetRecords()) == 0 {
		status = &mqv2.Status{Code: mqv2.Code_MESSAGE_NOT_FOUND, Message: "no new message"}
	}
	if err = stream.SendMsg(&mqv2.ReceiveMessageResponse{Content: &mqv2.ReceiveMessageResponse_Status{Status: status}}); status != ok {
		return err
	}
	defer time.AfterFunc(netio.DefaultStallTimeout, func() {
		conn.CloseFor(remoting.Errorf(remoting.ServiceNotAvailable, "it does not read the messages that it asked for"))
	}).Stop()
	if err == nil {
		err = s.deliver(stream, r, taken)
	}
	if err != nil {
		s.handBack(c, r, taken.ReceiptHandles)
	}
	return err
}

func (s *Service) deliver(stream grpc.ServerStream, r *mqv2.ReceiveMessageRequest, taken *mqv2.Taken) error {
	handles, charged := taken.ReceiptHandles, 0
	defer func() { s.replies.give(charged) }()
	for stored := range pop.Records(taken.Records) {
		m := s.messageOf(stored, r.MessageQueue.Topic)
		// gRPC holds a body until the client reads it, and the budget has seen only the stored one.
		if growth := len(m.Body) - len(stored) - charged; growth > 0 {
			s.replies.overdraw(growth)
			charged += growth
		}
		m.SystemProperties.ReceiptHandle, m.SystemProperties.InvisibleDuration, handles = &handles[0], r.InvisibleDuration, handles[1:]
		if err := stream.SendMsg(&mqv2.ReceiveMessageResponse{Content: &mqv2.ReceiveMessageResponse_Message{Message: m}}); err != nil {
			return err
		}
	}
	return stream.SendMsg(&mqv2.ReceiveMessageResponse{Content: &mqv2.ReceiveMessageResponse_DeliveryTimestamp{DeliveryTimestamp: timestamppb.Now()}})
}

func (s *Service) receive(c *call, r *mqv2.ReceiveMessageRequest) (*mqv2.Taken, error) {
	if err := s.checkReceive(c, r); err != nil {
		return nil, err
	}
	if r.AutoRenew {
		if err := s.checkRenewals(c); err != nil {
			return nil, err
		}
	}
	g := gathering{call: c, request: r, until: time.Now().Add(s.pollTime(c, r))}
	taken, err := g.gather()
	if r.AutoRenew && len(taken.GetReceiptHandles()) > 0 {
		s.startRenewing(c, r, taken.ReceiptHandles)
	}
	return taken, err
}

// gathering is one receive's search for messages. A pop is held only on this node, where it ends with the call. Other
// masters are watched, which takes nothing, and popped once they have something.
type gathering struct {
	*call
	request *mqv2.ReceiveMessageRequest
	until   time.Time

	news     chan news
	watching map[watchKey]bool
	failures map[string]error // each master's last word, if it was one
}

func (g *gathering) gather() (*mqv2.Taken, error) {
	s := g.service
	for first := true; ; first = false {
		masters, err := g.masters()
		if err != nil {
			return nil, err
		}
		var taken *mqv2.Taken
		if len(masters) == 1 && s.isHere(masters[0].name) {
			if taken = g.hold(masters[0]); isPassing(g.failures[s.name]) {
				g.await(nil, retryPause)
			}
		} else if taken = g.takeAtOnce(masters, first); taken == nil {
			taken = g.watch(masters)
		}
		if taken != nil {
			return taken, nil
		}
		over := !time.Now().Before(g.until) || g.Err() != nil || s.running.Err() != nil
		if err := g.failure(masters); over || err != nil && !isPassing(err) {
			return nil, err
		}
	}
}

// masters lists those to take from, the one that the client named first. A push consumer holds a receive for each.
func (g *gathering) masters() ([]*master, error) {
	queue := g.request.MessageQueue
	found, err := g.service.routeOf(queue.Topic.Name)
	if err != nil {
		return nil, err
	}
	masters := slices.DeleteFunc(slices.Clone(found.masters), func(m *master) bool { return m.readQueues() == 0 })
	if len(masters) == 0 {
		return nil, errUnreadable(queue.Topic.Name)
	}
	if i := slices.IndexFunc(masters, func(m *master) bool { return m.name == queue.Broker.GetName() }); i >= 0 {
		if masters[0], masters[i] = masters[i], masters[0]; g.request.AutoRenew {
			return masters[:1], nil
		}
	}
	return masters, nil
}

// failure is nil unless every master has failed.
func (g *gathering) failure(masters []*master) (err error) {
	for _, m := range masters {
		failure := g.failures[m.name]
		if failure == nil {
			return nil
		}
		if err == nil || isPassing(failure) {
			err = failure
		}
	}
	return err
}

func (g *gathering) note(masterName string, err error) {
	if g.failures == nil && err != nil {
		g.failures = map[string]error{}
	}
	if g.failures != nil {
		g.failures[masterName] = err
	}
}

// hold waits on this node for as long as it is the only master. A push consumer learns of others from its assignments.
func (g *gathering) hold(own *master) *mqv2.Taken {
	if !g.request.AutoRenew {
		g.stays = func() bool {
			masters, err := g.masters()
			return err != nil || len(masters) == 1 && masters[0].name == own.name
		}
		defer func() { g.stays = nil }()
	}
	return g.take(own, time.Until(g.until))
}

// take returns nil unless there are messages.
func (g *gathering) take(m *master, wait time.Duration) *mqv2.Taken {
	g.request.LongPollingTimeout = durationpb.New(max(wait, 0))
	taken, err := g.service.ops.take.at(g.call, m, g.request)
	if g.note(m.name, err); err != nil || len(taken.Records) == 0 {
		g.finish()
		return nil
	}
	if g.release == nil { // another node read them
		size := len(taken.Records)
		g.service.replies.overdraw(size)
		g.release = func() { g.service.replies.give(size) }
	}
	return taken
}

// takeAtOnce gives the named master its turn, and all of them if there is no time to watch.
func (g *gathering) takeAtOnce(masters []*master, first bool) *mqv2.Taken {
	if !first {
		return nil
	}
	if time.Until(g.until) > retryPause {
		masters = masters[:1]
	}
	for _, m := range masters {
		if len(masters) == 1 && time.Until(g.until) <= retryPause || !g.service.health.avoids(m.name) {
			if taken := g.take(m, 0); taken != nil {
				return taken
			}
		}
	}
	return nil
}

// watch waits for one master's news.
func (g *gathering) watch(masters []*master) *mqv2.Taken {
	if !time.Now().Before(g.until) {
		return nil
	}
	if g.news == nil {
		g.news, g.watching = make(chan news, maxWatched), map[watchKey]bool{}
	}
	for _, m := range masters {
		if key := watchKeyOf(g.call, m, g.request); !g.watching[key] && len(g.watching) < maxWatched {
			g.watching[key] = true
			g.service.subscribe(g.call, key, m, proto.CloneOf(g.request), g.news)
		}
	}
	n, heard := g.await(g.news, routeFresh)
	if !heard {
		return nil
	}
	delete(g.watching, n.key)
	if g.note(n.master.name, n.err); !n.ready {
		return nil
	}
	taken := g.take(n.master, 0)
	if g.failures[n.master.name] != nil {
		g.await(nil, retryPause)
	}
	return taken
}

func (g *gathering) await(from <-chan news, longest time.Duration) (n news, heard bool) {
	select {
	case n = <-from:
		return n, true
	case <-time.After(min(longest, time.Until(g.until))):
	case <-g.Done():
	case <-g.service.running.Done():
	}
	return n, false
}
