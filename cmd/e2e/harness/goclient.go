package harness

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/require"
)

// Resolver points a Go client at the daemon's name server.
func (d *Daemon) Resolver() primitive.NsResolver {
	return primitive.NewPassthroughResolver([]string{d.Namesrv})
}

// ProducerOptions give a producer the daemon's name server, connections of its own, and no retries
// that could hide a failed send. More options follow and override them.
func (d *Daemon) ProducerOptions(more ...producer.Option) []producer.Option {
	return append([]producer.Option{
		producer.WithNsResolver(d.Resolver()), producer.WithInstanceName(Name(d.t)), producer.WithGroupName(Name(d.t)),
		producer.WithRetry(0), producer.WithSendMsgTimeout(Patience),
	}, more...)
}

// ConsumerOptions give a consumer the daemon's name server and connections of its own.
func (d *Daemon) ConsumerOptions(group string, more ...consumer.Option) []consumer.Option {
	return append([]consumer.Option{
		consumer.WithNsResolver(d.Resolver()), consumer.WithInstance(Name(d.t)), consumer.WithGroupName(group),
	}, more...)
}

// Producer is a started producer of the Go client.
type Producer struct {
	rocketmq.Producer
	t testing.TB
}

// Producer starts a producer.
func (d *Daemon) Producer(options ...producer.Option) Producer {
	d.t.Helper()
	p, err := rocketmq.NewProducer(d.ProducerOptions(options...)...)
	require.NoError(d.t, err)
	require.NoError(d.t, p.Start())
	d.t.Cleanup(func() { _ = p.Shutdown() })
	return Producer{Producer: p, t: d.t}
}

// Message builds a message for the Go client.
func Message(topic, body string) *primitive.Message { return primitive.NewMessage(topic, []byte(body)) }

// Send sends one message or a batch, and requires success.
func (p Producer) Send(messages ...*primitive.Message) *primitive.SendResult {
	p.t.Helper()
	result, err := p.SendSync(p.t.Context(), messages...)
	require.NoError(p.t, err)
	require.Equal(p.t, primitive.SendOK, result.Status)
	return result
}

// Subscription says what a push consumer takes. Only Topic is needed.
type Subscription struct {
	Topic, Group string
	Selector     consumer.MessageSelector
	Handle       func(*primitive.MessageExt) consumer.ConsumeResult // nil accepts every message
}

// Consumer is a started push consumer of the Go client, which keeps what it is given.
type Consumer struct {
	rocketmq.PushConsumer
	t testing.TB

	mu       sync.Mutex
	received []*primitive.MessageExt
}

// Consumer starts a push consumer. Its topic must exist.
func (d *Daemon) Consumer(s Subscription, options ...consumer.Option) *Consumer {
	d.t.Helper()
	if s.Group == "" {
		s.Group = Name(d.t)
	}
	push, err := rocketmq.NewPushConsumer(d.ConsumerOptions(s.Group, options...)...)
	require.NoError(d.t, err)
	c := &Consumer{PushConsumer: push, t: d.t}
	require.NoError(d.t, push.Subscribe(s.Topic, s.Selector, func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		result := consumer.ConsumeSuccess
		for _, message := range batch {
			if s.Handle != nil && result == consumer.ConsumeSuccess {
				result = s.Handle(message)
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.received = append(c.received, batch...)
		return result, nil
	}))
	require.NoError(d.t, push.Start())
	d.t.Cleanup(func() { _ = push.Shutdown() })
	return c
}

// Received returns the messages so far.
func (c *Consumer) Received() []*primitive.MessageExt {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.received)
}

// Bodies returns the bodies so far.
func (c *Consumer) Bodies() (bodies []string) {
	for _, message := range c.Received() {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}

// Expect waits for as many messages as there are bodies, and requires just those, in any order.
func (c *Consumer) Expect(bodies ...string) []*primitive.MessageExt {
	c.t.Helper()
	Await(c.t, fmt.Sprintf("%d messages", len(bodies)), func() bool { return len(c.Received()) >= len(bodies) })
	require.ElementsMatch(c.t, bodies, c.Bodies())
	return c.Received()
}
