package e2e

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// peakMemory samples the daemon while work runs, and reports the most that it held.
func peakMemory(b *testing.B, d *harness.Daemon, phase string, work func()) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	peak := make(chan int64, 1)
	go func() {
		most := int64(0)
		for ; most == 0 || ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			usage, err := d.Usage()
			if err != nil {
				break
			}
			most = max(most, usage.AnonymousMemory)
		}
		peak <- most
	}()
	work()
	stop()
	b.ReportMetric(float64(<-peak)/(1<<20), "MiB-"+phase)
}

// BenchmarkMillionLiteTopics names them like UUIDs, sends each two messages, consumes those in one group, and restarts after kill -9.
func BenchmarkMillionLiteTopics(b *testing.B) {
	const count, senders, receivers = 1_000_000, 512, 32
	d := harness.StartWith(b, harness.Settings{"mappedFileSizeCommitLog": "1GiB"})
	conn := harness.Dial(b, d.Broker)
	conn.Do(harness.TopicRequest("parent", 4, fields{"attributes": "+message.type=LITE"}))
	consumer := grpctest.Dial(b, []string{d.GRPC}).Consumer(liteGroup(b, conn, "parent", true), "parent")
	consumer.Ctx = context.WithoutCancel(consumer.Ctx) // the run outlasts a test's patience
	consumer.Nothing(0)
	peakMemory(b, d, "sending", func() {
		var sent atomic.Int64
		var all errgroup.Group
		for range senders {
			all.Go(func() error {
				for n := sent.Add(1); n <= 2*count; n = sent.Add(1) {
					name := harness.Properties(remoting.PropertyLiteTopic, fmt.Sprintf("%036d", n%count))
					response, err := conn.Call(b.Context(), harness.SendRequest("parent", "a short message", name))
					if err != nil {
						return err
					}
					if err := response.Err(); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(b, all.Wait())
	})
	peakMemory(b, d, "consuming", func() {
		var acked atomic.Int64
		var all errgroup.Group
		for range receivers {
			all.Go(func() (err error) {
				for acked.Load() < 2*count && err == nil {
					var messages []*mqv2.Message
					if messages, _, err = consumer.TryReceive(time.Second); len(messages) > 0 {
						_, err = consumer.AckMessage(consumer.Ctx, consumer.AckRequest(messages...))
						acked.Add(int64(len(messages)))
					}
				}
				return err
			})
		}
		require.NoError(b, all.Wait())
	})
	began := time.Now()
	d.Restart()
	b.ReportMetric(time.Since(began).Seconds(), "s-restart")
	peakMemory(b, d, "restarted", func() {
		var info remoting.BrokerLiteInfo
		harness.Dial(b, d.Broker).Do(harness.Request(remoting.GetBrokerLiteInfo)).Decode(&info)
		require.Equal(b, []int{count, count, 0}, []int{info.Topics, info.Cursors, info.BusyReaders})
	})
}
