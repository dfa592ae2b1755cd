// Package grpctest makes the calls of a gRPC SDK, one by one, for tests.
package grpctest

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

// Patience is how long a wait for something that must come may take.
const Patience = 15 * time.Second

// Client is one client id on one connection. Its own methods fail the test if gRPC fails, but not for a status.
type Client struct {
	mqv2.MessagingServiceClient
	Conn *grpc.ClientConn
	Ctx  context.Context // with the client's metadata
	ID   string
	t    testing.TB
}

// Dial uses the first of the addresses that answers, in plain text unless an option says otherwise.
func Dial(t testing.TB, addrs []string, options ...grpc.DialOption) *Client {
	list, state := manual.NewBuilderWithScheme("list"), resolver.State{}
	for _, addr := range addrs {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr})
	}
	list.InitialState(state)
	conn, err := grpc.NewClient("list:///localhost", append([]grpc.DialOption{
		grpc.WithResolvers(list), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32 << 20)),
	}, options...)...)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 30*Patience) // a parallel test also waits for its turn
	t.Cleanup(func() {
		cancel()
		_ = conn.Close() // the test may have
	})
	id := "client-" + rand.Text()
	return &Client{mqv2.NewMessagingServiceClient(conn), conn, metadata.AppendToOutgoingContext(ctx, "x-mq-client-id", id), id, t}
}

// As is the same client, signing as a user.
func (c *Client) As(user, password string) *Client {
	const date = "20270101T000000Z"
	mac, signed := hmac.New(sha1.New, []byte(password)), *c
	mac.Write([]byte(date))
	signed.Ctx = metadata.AppendToOutgoingContext(c.Ctx, "x-mq-date-time", date,
		"authorization", fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", user, mac.Sum(nil)))
	return &signed
}

// Named is a topic or a group.
func Named(name string) *mqv2.Resource { return &mqv2.Resource{Name: name} }

// Endpoints is what the client claims to have dialled.
func Endpoints() *mqv2.Endpoints {
	return &mqv2.Endpoints{Scheme: mqv2.AddressScheme_DOMAIN_NAME, Addresses: []*mqv2.Address{{Host: "remapped.test", Port: 18081}}}
}

// Do makes a call such as c.Heartbeat.
func Do[Q, A any](c *Client, call func(context.Context, Q, ...grpc.CallOption) (A, error), request Q) A {
	c.t.Helper()
	answer, err := call(c.Ctx, request)
	require.NoError(c.t, err)
	return answer
}

// Expect requires a status to have a code.
func Expect(t testing.TB, want mqv2.Code, got *mqv2.Status) {
	t.Helper()
	require.Equal(t, want.String(), got.GetCode().String(), got.GetMessage())
}

// Route asks for a topic's route.
func (c *Client) Route(topic string) *mqv2.QueryRouteResponse {
	c.t.Helper()
	return Do(c, c.QueryRoute, &mqv2.QueryRouteRequest{Topic: Named(topic), Endpoints: Endpoints()})
}

// Message has a fresh id.
func Message(topic, body string, changes ...func(*mqv2.SystemProperties)) *mqv2.Message {
	m := &mqv2.Message{Topic: Named(topic), Body: []byte(body), SystemProperties: &mqv2.SystemProperties{MessageId: rand.Text()}}
	for _, change := range changes {
		change(m.SystemProperties)
	}
	return m
}

// InGroup gives a message a message group.
func InGroup(name string) func(*mqv2.SystemProperties) {
	return func(p *mqv2.SystemProperties) { p.MessageGroup = &name }
}

// Half makes a message a transaction's.
func Half(p *mqv2.SystemProperties) { p.MessageType = mqv2.MessageType_TRANSACTION }

// Offer sends messages in one call.
func (c *Client) Offer(messages ...*mqv2.Message) *mqv2.SendMessageResponse {
	c.t.Helper()
	return Do(c, c.SendMessage, &mqv2.SendMessageRequest{Messages: messages})
}

// Send requires the messages to be stored, and returns the first one's result.
func (c *Client) Send(messages ...*mqv2.Message) *mqv2.SendResultEntry {
	c.t.Helper()
	response := c.Offer(messages...)
	Expect(c.t, mqv2.Code_OK, response.Status)
	require.Len(c.t, response.Entries, len(messages))
	return response.Entries[0]
}

// End decides a transaction.
func (c *Client) End(topic, messageID, transactionID string, resolution mqv2.TransactionResolution) *mqv2.Status {
	c.t.Helper()
	return Do(c, c.EndTransaction, &mqv2.EndTransactionRequest{Topic: Named(topic), MessageId: messageID, TransactionId: transactionID, Resolution: resolution}).Status
}

// Consumer is a client in a group. Its fields are the next receive's.
type Consumer struct {
	*Client
	Group, Topic string
	Broker       string
	Batch        int32
	Invisible    time.Duration
	AutoRenew    bool
	Filter       *mqv2.FilterExpression
	AttemptID    *string
}

// Consumer starts with the largest batches, which stay invisible for a minute.
func (c *Client) Consumer(group, topic string) *Consumer {
	return &Consumer{Client: c, Group: group, Topic: topic, Batch: 100, Invisible: time.Minute}
}

// TryReceive is safe on any goroutine.
func (c *Consumer) TryReceive(wait time.Duration) (messages []*mqv2.Message, status *mqv2.Status, err error) {
	stream, err := c.ReceiveMessage(c.Ctx, &mqv2.ReceiveMessageRequest{
		Group: Named(c.Group), MessageQueue: &mqv2.MessageQueue{Topic: Named(c.Topic), Broker: &mqv2.Broker{Name: c.Broker}},
		FilterExpression: c.Filter, BatchSize: c.Batch, AutoRenew: c.AutoRenew, AttemptId: c.AttemptID,
		InvisibleDuration: durationpb.New(c.Invisible), LongPollingTimeout: durationpb.New(wait),
	})
	for err == nil {
		var item *mqv2.ReceiveMessageResponse
		if item, err = stream.Recv(); item.GetMessage() != nil {
			messages = append(messages, item.GetMessage())
		} else if item.GetStatus() != nil {
			status = item.GetStatus()
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, status, err
}

// Poll requires a receive to end with a code.
func (c *Consumer) Poll(wait time.Duration, want mqv2.Code) ([]*mqv2.Message, *mqv2.Status) {
	c.t.Helper()
	messages, status, err := c.TryReceive(wait)
	require.NoError(c.t, err)
	Expect(c.t, want, status)
	return messages, status
}

// Receive requires one receive to bring these bodies, in order, or any if none is given.
func (c *Consumer) Receive(bodies ...string) []*mqv2.Message {
	c.t.Helper()
	messages, _ := c.Poll(Patience, mqv2.Code_OK)
	if len(bodies) > 0 {
		require.Equal(c.t, bodies, Bodies(messages))
	}
	return messages
}

// Nothing requires a receive that waits so long to find nothing.
func (c *Consumer) Nothing(wait time.Duration) {
	c.t.Helper()
	c.Poll(wait, mqv2.Code_MESSAGE_NOT_FOUND)
}

// Bodies lists the messages' bodies.
func Bodies(messages []*mqv2.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

// AckRequest names the messages' deliveries.
func (c *Consumer) AckRequest(messages ...*mqv2.Message) *mqv2.AckMessageRequest {
	request := &mqv2.AckMessageRequest{Group: Named(c.Group), Topic: Named(c.Topic)}
	for _, m := range messages {
		request.Entries = append(request.Entries, &mqv2.AckMessageEntry{MessageId: m.SystemProperties.MessageId, ReceiptHandle: m.SystemProperties.GetReceiptHandle()})
	}
	return request
}

// Ack requires the messages to be acknowledged.
func (c *Consumer) Ack(messages ...*mqv2.Message) {
	c.t.Helper()
	Expect(c.t, mqv2.Code_OK, Do(c.Client, c.AckMessage, c.AckRequest(messages...)).Status)
}

// Hide changes a message's invisible time, and keeps the response's handle in it.
func (c *Consumer) Hide(m *mqv2.Message, invisible time.Duration, suspend bool) *mqv2.Status {
	c.t.Helper()
	response := Do(c.Client, c.ChangeInvisibleDuration, &mqv2.ChangeInvisibleDurationRequest{
		Group: Named(c.Group), Topic: Named(c.Topic), ReceiptHandle: m.SystemProperties.GetReceiptHandle(), InvisibleDuration: durationpb.New(invisible), Suspend: &suspend,
	})
	m.SystemProperties.ReceiptHandle = &response.ReceiptHandle
	return response.Status
}

// GiveUp forwards a message to the dead letters.
func (c *Consumer) GiveUp(m *mqv2.Message) *mqv2.Status {
	c.t.Helper()
	return Do(c.Client, c.ForwardMessageToDeadLetterQueue, &mqv2.ForwardMessageToDeadLetterQueueRequest{
		Group: Named(c.Group), Topic: Named(c.Topic), ReceiptHandle: m.SystemProperties.GetReceiptHandle(),
	}).Status
}

// Stream is a telemetry stream, and the first thing that the server said on it.
type Stream struct {
	mqv2.MessagingService_TelemetryClient
	Answer *mqv2.TelemetryCommand
	t      testing.TB
}

// Greet opens a stream and states the settings.
func (c *Client) Greet(settings *mqv2.Settings) Stream {
	c.t.Helper()
	stream, err := c.Telemetry(c.Ctx)
	require.NoError(c.t, err)
	_ = stream.Send(&mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_Settings{Settings: settings}}) // Next meets a failure
	s := Stream{MessagingService_TelemetryClient: stream, t: c.t}
	s.Answer = s.Next()
	return s
}

// Next waits for a command.
func (s Stream) Next() *mqv2.TelemetryCommand {
	s.t.Helper()
	next, err := s.Recv()
	require.NoError(s.t, err)
	return next
}

// GreetAsProducer names the topics that the client sends to.
func (c *Client) GreetAsProducer(topics ...string) Stream {
	c.t.Helper()
	publishing := &mqv2.Publishing{}
	for _, topic := range topics {
		publishing.Topics = append(publishing.Topics, Named(topic))
	}
	return c.Greet(&mqv2.Settings{ClientType: mqv2.ClientType_PRODUCER.Enum(), PubSub: &mqv2.Settings_Publishing{Publishing: publishing}})
}

// Join greets as a push consumer in Python.
func (c *Consumer) Join() Stream {
	c.t.Helper()
	return c.Greet(&mqv2.Settings{
		ClientType: mqv2.ClientType_PUSH_CONSUMER.Enum(), UserAgent: &mqv2.UA{Language: mqv2.Language_PYTHON},
		PubSub: &mqv2.Settings_Subscription{Subscription: &mqv2.Subscription{
			Group: Named(c.Group), Subscriptions: []*mqv2.SubscriptionEntry{{Topic: Named(c.Topic), Expression: c.Filter}},
		}},
	})
}
