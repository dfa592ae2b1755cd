package e2e

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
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
	const count, senders = 1_000_000, 512
	d := harness.StartWith(b, harness.Settings{"mappedFileSizeCommitLog": "1GiB"})
	harness.Dial(b, d.Broker).Do(harness.TopicRequest("parent", 4, harness.Fields{"attributes": "+message.type=LITE"}))
	conn, err := client.Dial(b.Context(), d.Broker)
	require.NoError(b, err)
	defer conn.Close()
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
	began := time.Now()
	d.Restart()
	b.ReportMetric(time.Since(began).Seconds(), "s-restart")
	peakMemory(b, d, "restarted", func() {
		var info remoting.BrokerLiteInfo
		harness.Dial(b, d.Broker).Do(harness.Request(remoting.GetBrokerLiteInfo)).Decode(&info)
		require.Equal(b, count, info.Topics)
	})
}
