//go:build linux

package main

import (
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

const clientTimeout = 30 * time.Second

// numberedKey is the key of a topic's nth message, here and in TimedClients.java.
func numberedKey(n int64) string { return fmt.Sprint("订单-", n) }

func randomMessage(topic string, n int64, size int) *primitive.Message {
	m := primitive.NewMessage(topic, make([]byte, size/2+rand.IntN(size)))
	_, _ = crand.Read(m.Body) // never fails
	m.WithTag(fmt.Sprint("t", n%4)).WithKeys([]string{numberedKey(n), fmt.Sprint("clé-", rand.Uint32())})
	m.WithProperty("shard", fmt.Sprint(n%4))
	m.WithProperty("region", "华东")
	for i := range rand.IntN(8) {
		m.WithProperty(fmt.Sprint("field", i), strconv.FormatUint(rand.Uint64(), 16))
	}
	return m
}

func randomBatch(topic string, nth int64, size int) (batch []*primitive.Message) {
	for i := range int64(clientBatch) {
		batch = append(batch, randomMessage(topic, nth*clientBatch+i, size))
	}
	return batch
}

func (s *server) resolver() primitive.NsResolver {
	rlog.SetLogLevel("fatal")
	return primitive.NewPassthroughResolver([]string{s.nameServer})
}

func (s *server) producerOptions() []producer.Option {
	name := crand.Text()
	return []producer.Option{
		producer.WithNsResolver(s.resolver()), producer.WithInstanceName(name), producer.WithGroupName(name),
		producer.WithRetry(0), producer.WithSendMsgTimeout(clientTimeout),
	}
}

func (s *server) storeBacklog(ctx context.Context, topic string, count int64) error {
	p, err := rocketmq.NewProducer(s.producerOptions()...)
	if err != nil {
		return err
	}
	defer p.Shutdown() //nolint:errcheck // nothing is in flight
	err = p.Start()
	for n := int64(0); n < count/clientBatch && err == nil; n++ {
		err = accepted(p.SendSync(ctx, randomBatch(topic, n, 1024)...))
	}
	if err != nil {
		return fmt.Errorf("storing a backlog: %w", err)
	}
	return s.awaitStored(ctx, topic, count, count)
}

func accepted(result *primitive.SendResult, err error) error {
	if err == nil && result.Status != primitive.SendOK {
		return fmt.Errorf("send status %d", result.Status)
	}
	return err
}

func (s *server) doWithGoClient(ctx context.Context, j job) (outcome, error) {
	options := s.producerOptions()
	switch j.Work {
	case "consume":
		return s.consumeWithGoClient(ctx, j)
	case "transaction":
		return transactWithGoClient(ctx, j, options)
	case "ordered":
		options = append(options, producer.WithQueueSelector(producer.NewHashQueueSelector()))
	}
	p, err := rocketmq.NewProducer(options...)
	if err != nil {
		return outcome{}, err
	}
	defer p.Shutdown() //nolint:errcheck // nothing is in flight
	if err := p.Start(); err != nil {
		return outcome{}, err
	}
	if j.Work == "batch" {
		return repeat(j, clientBatch, func(_ int, n int64) error { return accepted(p.SendSync(ctx, randomBatch(j.Topic, n, j.Size)...)) })
	}
	return repeat(j, 1, func(caller int, n int64) error {
		m := randomMessage(j.Topic, n, j.Size)
		switch j.Work {
		case "async":
			done := make(chan error, 2) // after a timeout the client may call back twice
			if err := p.SendAsync(ctx, func(_ context.Context, result *primitive.SendResult, err error) { done <- accepted(result, err) }, m); err != nil {
				return err
			}
			return <-done
		case "ordered":
			m.WithShardingKey(strconv.Itoa(caller))
		case "timer":
			m.WithProperty("TIMER_DELAY_MS", "1000")
		}
		return accepted(p.SendSync(ctx, m))
	})
}

type alwaysCommit struct{}

func (alwaysCommit) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func (alwaysCommit) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func transactWithGoClient(ctx context.Context, j job, options []producer.Option) (outcome, error) {
	p, err := rocketmq.NewTransactionProducer(alwaysCommit{}, options...)
	if err != nil {
		return outcome{}, err
	}
	// Commits have no answer, so closing at once could cut the last ones off.
	defer time.AfterFunc(clientTimeout, func() { _ = p.Shutdown() })
	if err := p.Start(); err != nil {
		return outcome{}, err
	}
	return repeat(j, 1, func(_ int, n int64) error {
		result, err := p.SendMessageInTransaction(ctx, randomMessage(j.Topic, n, j.Size))
		if err != nil {
			return err
		}
		return accepted(result.SendResult, nil)
	})
}

// repeat keeps the job's calls open until its time is up. It fails only if every call does.
func repeat(j job, messagesEach int64, call func(caller int, n int64) error) (saw outcome, err error) {
	var mu sync.Mutex
	var callers sync.WaitGroup
	var took []time.Duration
	start := time.Now()
	for caller := range j.Open {
		callers.Go(func() {
			for n := int64(caller); time.Since(start).Milliseconds() < j.Millis; n += int64(j.Open) {
				began := time.Now()
				failure := call(caller, n)
				elapsed := time.Since(began)
				mu.Lock()
				if failure == nil {
					took = append(took, elapsed)
				} else {
					saw.Refused, err = saw.Refused+messagesEach, failure
				}
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	if saw.Count, saw.Seconds = messagesEach*int64(len(took)), time.Since(start).Seconds(); saw.Count == 0 {
		return saw, err
	}
	slices.Sort(took)
	saw.P99Millis = took[len(took)*99/100].Seconds() * 1000
	return saw, nil
}

// consumeWithGoClient times from the first message to the last, and counts each key once.
func (s *server) consumeWithGoClient(ctx context.Context, j job) (outcome, error) {
	c, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(s.resolver()), consumer.WithInstance(j.Group), consumer.WithGroupName(j.Group))
	if err != nil {
		return outcome{}, err
	}
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: j.Tag}
	if j.SQL != "" {
		selector = consumer.MessageSelector{Type: consumer.SQL92, Expression: j.SQL}
	}
	ctx, finish := context.WithTimeout(ctx, 2*clientTimeout)
	defer finish()
	var mu sync.Mutex
	var first, last time.Time
	var unwanted error
	seen := map[string]bool{}
	err = c.Subscribe(j.Topic, selector, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		mu.Lock()
		defer mu.Unlock()
		if last = time.Now(); first.IsZero() {
			first = last
		}
		for _, m := range messages {
			if seen[m.GetKeys()] = true; j.Tag != "*" && m.GetTags() != "t0" {
				unwanted = errors.New("a message passed a filter that it does not match")
			}
		}
		if int64(len(seen)) == j.Count {
			finish()
		}
		return consumer.ConsumeSuccess, nil
	})
	if err := errors.Join(err, c.Start()); err != nil {
		return outcome{}, err
	}
	<-ctx.Done()
	err = c.Shutdown()
	mu.Lock()
	defer mu.Unlock()
	return outcome{Count: int64(len(seen)), Seconds: last.Sub(first).Seconds()}, errors.Join(err, unwanted)
}
