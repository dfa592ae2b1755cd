package grpcfront

import (
	"time"

	"google.golang.org/grpc"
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
