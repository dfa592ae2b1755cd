package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/netio/client"
)

const burst = 3 * time.Second

// table prints the heading of one whose rows have those first columns, and then a phase's figures.
func table(columns ...string) {
	columns = append(columns, "Messages/s", "CPU each", "p99", "p99.9", "Memory")
	fmt.Printf("\n| %s |\n|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func row(p load.Phase, cells ...string) {
	fmt.Printf("| %s | %s | %.1f µs | %.1f ms | %.1f ms | %s |\n", strings.Join(cells, " | "),
		humanize.Comma(int64(p.Rate)), p.ServerCPU, p.Latency.P99, p.Latency.P999, humanize.IBytes(uint64(p.ServerMemory)))
}

// growStore fills 10,000 topics. At a tenth of the size and at all of it, it sends, kills the daemon and starts it again.
func growStore(ctx context.Context, d daemon) error {
	const steps, messagesPerStep = 10, 1_600_000 // of 2 GB
	table("Stored", "Serves after kill -9")
	for step := 1; step <= steps; step++ {
		_, err := d.play(ctx, "send", func(c *load.Config) {
			c.Kept, c.Topics, c.Queues, c.Batch, c.InFlight, c.Count = "filled", 10_000, 1, 32, 32, messagesPerStep
		})
		if err != nil {
			return err
		}
		if step != 1 && step != steps {
			continue
		}
		sent, err := d.play(ctx, "send", func(c *load.Config) { c.Duration = burst })
		if err != nil {
			return err
		}
		took, err := d.restart(ctx)
		if err != nil {
			return err
		}
		row(sent, fmt.Sprint(2*step, " GB"), fmt.Sprintf("%.2f s", took.Seconds()))
	}
	return nil
}

// restart returns the time from the end of the old process until the new one has accepted a send.
func (d daemon) restart(ctx context.Context) (time.Duration, error) {
	d.Kill()
	killed := time.Now()
	if err := d.Restart(ctx); err != nil {
		return 0, err
	}
	conn, err := client.Dial(ctx, d.Broker)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	response, err := conn.Call(ctx, load.BareSend("restarted", 0))
	if err == nil {
		err = response.Err()
	}
	return time.Since(killed), err
}

// spreadLoad keeps 1,024 sends in flight, over ever more topics and connections.
func spreadLoad(ctx context.Context, d daemon) error {
	table("Topics", "Connections")
	for _, s := range []struct{ topics, connections int }{{1, 4}, {10, 4}, {100, 4}, {1000, 4}, {1, 32}, {1, 256}} {
		sent, err := d.play(ctx, "send", func(c *load.Config) {
			c.Topics, c.Connections, c.InFlight, c.Duration = s.topics, s.connections, 1024/s.connections, burst
		})
		if err != nil {
			return err
		}
		row(sent, fmt.Sprint(s.topics), fmt.Sprint(s.connections))
	}
	return nil
}

// quietBesideBusy times a trickle on one topic from end to end, while another takes all that the broker can.
func quietBesideBusy(ctx context.Context, d daemon) error {
	var quiet, busy load.Phase
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		busy, err = d.play(ctx, "send", func(c *load.Config) { c.Duration = 3*burst + time.Second })
		return err
	})
	both.Go(func() (err error) {
		quiet, err = d.play(ctx, "latency", func(c *load.Config) { c.Rate, c.Duration = 200, 3*burst })
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nA topic at 200/s, beside one at %s/s: %s\n", humanize.Comma(int64(busy.Rate)), quiet.Latency)
	return nil
}

// soak sends and consumes for ten minutes, on a store so small that it rolls, checkpoints and expires all the while.
func soak(ctx context.Context, d daemon) error {
	table("Minute")
	for minute := 1; minute <= 10; minute++ {
		delivered, err := d.play(ctx, "latency", func(c *load.Config) { c.Varied, c.Topics, c.Rate, c.Duration = true, 10, 20_000, time.Minute })
		if err != nil {
			return err
		}
		row(delivered, fmt.Sprint(minute))
	}
	return nil
}
