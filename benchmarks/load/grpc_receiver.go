package load

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const receiveHold = 5 * time.Second // the least that RocketMQ's proxy allows

func (r *run) grpcReceive(ctx context.Context) error {
	if err := r.awaitGRPCRoutes(ctx); err != nil {
		return err
	}
	// A group without offsets would start at the end of the backlog.
	for _, b := range r.brokers {
		err := eachAtOnce(ctx, len(b.queues), func(ctx context.Context, i int) error {
			_, err := r.call(ctx, b.addr, "setting the group's offset", remoting.Command{Code: remoting.UpdateConsumerOffset, Fields: map[string]string{
				"consumerGroup": r.group, "topic": b.queues[i].topic, "queueId": strconv.Itoa(b.queues[i].id), "commitOffset": "0",
			}})
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.popBacklog(ctx)
}

// grpcReceiver carries a popper's work as a simple consumer does: a receive is open for each of its
// queues, and each message is acknowledged in a call of its own.
type grpcReceiver struct {
	*popper
	calls   *sdk
	resting []*receiveCall
	ack     mqv2.AckMessageRequest // changed for each message
	spare   []*ackCall
}

type receiveCall struct {
	exchange
	wanted  *mqv2.ReceiveMessageRequest
	askedAt time.Duration
	status  *mqv2.Status
}

type ackCall struct {
	exchange
	delivery int
	reply    mqv2.AckMessageResponse
}

func (g *grpcReceiver) receive() (err error) {
	group, everything := &mqv2.Resource{Name: g.group}, &mqv2.FilterExpression{Type: mqv2.FilterType_TAG, Expression: "*"}
	subscription := &mqv2.Subscription{Group: group, LongPollingTimeout: durationpb.New(receiveHold)}
	for i, q := range g.queues {
		topic := &mqv2.Resource{Name: q.topic}
		if i == 0 || q.topic != g.queues[i-1].topic {
			subscription.Subscriptions = append(subscription.Subscriptions, &mqv2.SubscriptionEntry{Topic: topic, Expression: everything})
		}
		g.resting = append(g.resting, g.newReceiveCall(&mqv2.ReceiveMessageRequest{
			Group: group, MessageQueue: &mqv2.MessageQueue{Topic: topic, Id: int32(q.id), Broker: &mqv2.Broker{Name: g.broker.name}},
			FilterExpression: everything, BatchSize: messagesPerRead,
			InvisibleDuration: durationpb.New(g.invisible()), LongPollingTimeout: subscription.LongPollingTimeout,
		}))
	}
	g.ack.Group, g.ack.Entries = group, []*mqv2.AckMessageEntry{{}}
	g.calls, err = newSDK(g.wire, &mqv2.Settings{ClientType: mqv2.ClientType_SIMPLE_CONSUMER.Enum(), PubSub: &mqv2.Settings_Subscription{Subscription: subscription}})
	for err == nil {
		for ; len(g.resting) > 0 && g.openAcks < g.InFlight && err == nil; g.resting = g.resting[1:] {
			call := g.resting[0]
			call.askedAt, call.status = g.now(), nil
			err = g.calls.post(&call.exchange, call.wanted)
		}
		if err == nil {
			err = g.calls.round()
		}
	}
	return g.explainEnd(err)
}

func (g *grpcReceiver) newReceiveCall(wanted *mqv2.ReceiveMessageRequest) *receiveCall {
	call := &receiveCall{wanted: wanted}
	call.method = mqv2.MessagingService_ReceiveMessage_FullMethodName
	call.onReply = func(message []byte, now time.Duration) error {
		var item mqv2.ReceiveMessageResponse
		if err := proto.Unmarshal(message, &item); err != nil {
			return err
		}
		switch content := item.Content.(type) {
		case *mqv2.ReceiveMessageResponse_Status:
			call.status = content.Status
		case *mqv2.ReceiveMessageResponse_Message:
			return g.take(call, content.Message, now)
		}
		return nil
	}
	call.onEnd = func(now time.Duration) error {
		g.resting = append(g.resting, call)
		switch call.status.GetCode() {
		case mqv2.Code_OK:
			g.latency.add(now - call.askedAt)
		case mqv2.Code_MESSAGE_NOT_FOUND:
		default:
			return g.refused("a receive", asResponse(call.status))
		}
		g.served = true
		return nil
	}
	return call
}

func (g *grpcReceiver) take(from *receiveCall, message *mqv2.Message, now time.Duration) error {
	system, topic := message.GetSystemProperties(), from.wanted.MessageQueue.Topic
	id, _, intact := g.bodies.openParts(message.GetBody(), []byte(system.GetMessageId()))
	if !intact || message.GetTopic().GetName() != topic.Name {
		g.damaged++
		return nil
	}
	call := takeSpare(&g.spare, g.newAckCall)
	call.delivery = len(g.deliveries)
	call.reply.Reset()
	g.deliveries = append(g.deliveries, delivery{id: id, at: now, hiddenTil: from.askedAt + g.invisible() - time.Millisecond})
	g.openAcks++
	g.ack.Topic, g.ack.Entries[0].MessageId, g.ack.Entries[0].ReceiptHandle = topic, system.GetMessageId(), system.GetReceiptHandle()
	return g.calls.post(&call.exchange, &g.ack)
}

func (g *grpcReceiver) newAckCall() *ackCall {
	call := &ackCall{}
	call.method = mqv2.MessagingService_AckMessage_FullMethodName
	call.onReply = func(message []byte, _ time.Duration) error { return proto.Unmarshal(message, &call.reply) }
	call.onEnd = func(now time.Duration) error {
		g.spare = append(g.spare, call)
		return g.onAcked(&g.deliveries[call.delivery], asResponse(call.reply.GetStatus()), now)
	}
	return call
}
