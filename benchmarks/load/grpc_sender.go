package load

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

func (r *run) grpcSend(ctx context.Context) error {
	if err := r.awaitGRPCRoutes(ctx); err != nil {
		return err
	}
	return r.send(ctx)
}

// grpcSender carries a producer's sends, each as a call of its own.
type grpcSender struct {
	*sdk
	producer *producer
	message  *mqv2.Message // changed for each send
	request  mqv2.SendMessageRequest
	tags     [4]string
	spare    []*sendCall
}

type sendCall struct {
	exchange
	send  int
	reply mqv2.SendMessageResponse
}

func producerSettings() *mqv2.Settings {
	return &mqv2.Settings{ClientType: mqv2.ClientType_PRODUCER.Enum(), PubSub: &mqv2.Settings_Publishing{Publishing: &mqv2.Publishing{}}}
}

// newGRPCSender also gives the producer its wire.
func (r *run) newGRPCSender(ctx context.Context, p *producer) (s *grpcSender, err error) {
	if p.wire, err = r.dial(ctx, r.GRPC, 0); err != nil {
		return nil, err
	}
	s = &grpcSender{producer: p, message: &mqv2.Message{
		Topic: &mqv2.Resource{}, Body: make([]byte, r.Size),
		SystemProperties: &mqv2.SystemProperties{MessageType: mqv2.MessageType_NORMAL, BodyEncoding: mqv2.Encoding_IDENTITY, BornHost: "bench"},
	}}
	s.request.Messages = []*mqv2.Message{s.message}
	for i := range s.tags {
		s.tags[i] = tagPrefix + string(rune('0'+i))
	}
	s.sdk, err = newSDK(p.wire, producerSettings())
	return s, err
}

// write has the next round send the producer's sends[from:to].
func (s *grpcSender) write(from, to int) error {
	p, system := s.producer, s.message.SystemProperties
	system.BornTimestamp = timestamppb.Now()
	for i := from; i < to; i++ {
		id, q := newMessageID(p.number, i), p.broker.queues[p.queueOf(i)]
		var key [keySize]byte
		putHex(key[:], s.id)
		putHex(key[keySize/2:], uint64(id))
		s.message.Topic.Name, system.QueueId, system.MessageId, system.Tag = q.topic, int32(q.id), string(key[:]), &s.tags[id.class()-'0']
		s.bodies.fill(s.message.Body)
		s.bodies.stamp(s.message.Body, id, p.sends[i].at)
		call := takeSpare(&s.spare, s.newCall)
		call.send = i
		call.reply.Reset()
		if err := s.post(&call.exchange, &s.request); err != nil {
			return err
		}
	}
	return nil
}

func (s *grpcSender) newCall() *sendCall {
	call := &sendCall{}
	call.method = mqv2.MessagingService_SendMessage_FullMethodName
	call.onReply = func(message []byte, _ time.Duration) error { return proto.Unmarshal(message, &call.reply) }
	call.onEnd = func(now time.Duration) error {
		s.spare = append(s.spare, call)
		return s.settle(&s.producer.sends[call.send], &call.reply, now)
	}
	return call
}

func (s *grpcSender) settle(sent *send, reply *mqv2.SendMessageResponse, now time.Duration) error {
	status, entries := reply.GetStatus(), reply.GetEntries()
	if len(entries) == 1 {
		status = entries[0].GetStatus()
	}
	switch {
	case status.GetCode() != mqv2.Code_OK:
		sent.fate = refused
		s.producer.settled++
		return s.refused("a send", asResponse(status))
	case len(entries) != 1:
		return errors.New("a send was acknowledged without its one entry")
	}
	sent.offset = entries[0].GetOffset()
	s.producer.accept(sent, acknowledged, now)
	return nil
}

// takeSpare uses a call again that has ended, with its buffers.
func takeSpare[T any](spare *[]T, fresh func() T) T {
	last := len(*spare) - 1
	if last < 0 {
		return fresh()
	}
	call := (*spare)[last]
	*spare = (*spare)[:last]
	return call
}
