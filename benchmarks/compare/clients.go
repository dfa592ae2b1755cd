//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// job is one row's work for a real client. TimedClients.java has a record of the same fields.
type job struct {
	Client string
	Work   string
	Topic  string
	Group  string
	Tag    string // a consumer's filter, unless it has SQL
	SQL    string
	Open   int // calls at once
	Size   int // bodies are from half of it to one and a half times it
	Millis int64
	Count  int64 // messages in the backlog that match
}

// outcome is what the client saw.
type outcome struct {
	Count, Refused     int64
	Seconds, P99Millis float64
}

const (
	javaClient = "Java"
	goClient   = "Go"
	grpcClient = "gRPC"

	clientQueues = 8
	clientBatch  = 32
)

type clientRow struct {
	title     string
	topicType string // empty for work on the backlog
	job
}

func clientRows() (rows []clientRow) {
	for _, client := range []string{javaClient, goClient, grpcClient} {
		add := func(title, topicType string, j job, only ...string) {
			if j.Client = client; only == nil || slices.Contains(only, client) {
				rows = append(rows, clientRow{title, topicType, j})
			}
		}
		add("send, 1 thread", "NORMAL", job{Work: "send", Open: 1, Size: 1024})
		add("send, 32 threads", "NORMAL", job{Work: "send", Open: 32, Size: 1024})
		add("the same, 100 B", "NORMAL", job{Work: "send", Open: 32, Size: 100})
		add("the same, 64 KiB", "NORMAL", job{Work: "send", Open: 32, Size: 64 << 10})
		add("asynchronous, 256 in flight", "NORMAL", job{Work: "async", Open: 256, Size: 1024})
		add("batches of 32, 8 threads", "NORMAL", job{Work: "batch", Open: 8, Size: 1024}, javaClient, goClient)
		add("ordered, 32 threads", "FIFO", job{Work: "ordered", Open: 32, Size: 1024})
		add("transactions, 32 threads", "TRANSACTION", job{Work: "transaction", Open: 32, Size: 1024})
		add("timers, 32 threads", "DELAY", job{Work: "timer", Open: 32, Size: 1024})
		add("consume a backlog", "", job{Work: "consume", Tag: "*"})
		add("by tag, 1 in 4 matching", "", job{Work: "consume", Tag: "t0"})
		add("by SQL92, 1 in 4 matching", "", job{Work: "consume", SQL: "shard = 0 AND region IS NOT NULL"})
		add("lookup by key, 8 threads", "", job{Work: "lookup", Open: 8}, javaClient)
	}
	return rows
}

func (o *options) compareClients(ctx context.Context, w io.Writer) error {
	rows := clientRows()
	ours, err := o.measureClients(ctx, "Apogee", o.startApogee, setup{}, rows)
	if err != nil {
		return err
	}
	theirs, err := o.measureClients(ctx, "RocketMQ", o.startRocketMQ, setup{async: true, proxy: true}, rows)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "| Client | Work | Apogee | RocketMQ %s | Apogee's p99 | RocketMQ's p99 | Apogee's CPU | RocketMQ's CPU |\n|---|---|%s\n", rocketMQVersion, strings.Repeat("--:|", 6))
	var checked report
	for i, r := range rows {
		c := comparison{Row: r.Client + ": " + r.title, Apogee: newFigure(ours[i], rate), RocketMQ: newFigure(theirs[i], rate)}
		checked.Rows = append(checked.Rows, c)
		fmt.Fprintf(w, "| %s | %s | %s | %s |", r.Client, r.title, c.Apogee.cell(rate.unit), c.RocketMQ.cell(rate.unit))
		for _, m := range []metric{p99, cpu} {
			fmt.Fprintf(w, " %s | %s |", withUnit(newFigure(ours[i], m).Median, m.unit), withUnit(newFigure(theirs[i], m).Median, m.unit))
		}
		fmt.Fprintln(w)
	}
	return checked.failures()
}

// clientRun is one server, and the clients that call it.
type clientRun struct {
	*server
	clients  map[string]func(context.Context, job) (outcome, error)
	backlogs map[string]int64 // by client
	jobs     int
}

// measureClients returns the rounds of each row. A shorter round that does not count comes first, to warm the JVMs.
func (o *options) measureClients(ctx context.Context, name string, start starter, how setup, rows []clientRow) ([][]sample, error) {
	rounds := make([][]sample, len(rows))
	return rounds, o.withServer(ctx, start, how, func(s *server) error {
		java, err := o.startJavaClients(ctx, s)
		if err != nil {
			return err
		}
		defer java.kill()
		run := clientRun{server: s, clients: map[string]func(context.Context, job) (outcome, error){javaClient: java.do, grpcClient: java.do, goClient: s.doWithGoClient}}
		if err := o.prepareClients(ctx, &run); err != nil {
			return err
		}
		for round := 0; round <= o.rounds && ctx.Err() == nil; round++ {
			for i, r := range rows {
				if r.Millis = o.duration.Milliseconds(); round == 0 {
					r.Millis /= 2
				}
				m := sample{Result: load.Result{Status: load.Passed}}
				if err := errors.Join(o.settleDisk(), run.measure(ctx, r, &m)); err != nil {
					m.Status, m.Error = load.Failed, err.Error()
					progress("%s: %s: %s: %s", name, r.Client, r.title, err)
				} else {
					progress("%s: %s: %s: %s/s, %s µs each", name, r.Client, r.title, rounded(rate.of(m)), rounded(cpu.of(m)))
				}
				if round > 0 {
					rounds[i] = append(rounds[i], m)
				}
			}
		}
		return context.Cause(ctx)
	})
}

func backlogTopic(client string) string { return "backlog" + client }

// prepareClients warms RocketMQ with the harness, and stores backlogs that take about the duration to read.
func (o *options) prepareClients(ctx context.Context, run *clientRun) error {
	if err := await(ctx, run.process, run.isRegistered); err != nil {
		return err
	}
	if run.setup.proxy {
		for _, scenario := range []string{"send", "grpc-send"} {
			warmUp := work{scenario: scenario}
			play(ctx, warmUp, run.config(warmUp, 3*o.duration))
		}
	}
	run.backlogs = map[string]int64{}
	for client, perSecond := range map[string]float64{javaClient: 100_000, goClient: 100_000, grpcClient: 4_000} {
		run.backlogs[client] = (int64(perSecond*o.duration.Seconds())/clientBatch + 1) * clientBatch
		if err := run.createTopics(ctx, "NORMAL", backlogTopic(client)); err != nil {
			return err
		}
		if err := run.storeBacklog(ctx, backlogTopic(client), run.backlogs[client]); err != nil {
			return err
		}
	}
	return nil
}

// measure counts the server's CPU until all that was sent can be consumed, which covers commits and the firing of timers.
func (run *clientRun) measure(ctx context.Context, r clientRow, m *sample) (err error) {
	run.jobs++
	r.Topic, r.Group, r.Count = backlogTopic(r.Client), fmt.Sprint("group", run.jobs), run.backlogs[r.Client]
	switch {
	case r.topicType != "":
		r.Topic = fmt.Sprint("topic", run.jobs)
		err = run.createTopics(ctx, r.topicType, r.Topic)
	case r.Work == "consume":
		if err = run.createGroup(ctx, r.Group, r.Topic); r.Tag != "*" {
			r.Count /= 4
		}
	}
	before, usageErr := run.process.Usage()
	if err := errors.Join(err, usageErr); err != nil {
		return err
	}
	saw, err := run.clients[r.Client](ctx, r.job)
	switch {
	case err != nil:
	case saw.Count == 0, r.Work == "consume" && saw.Count != r.Count, r.Work == "lookup" && saw.Refused > 0:
		err = fmt.Errorf("the client counted %d messages and %d failures", saw.Count, saw.Refused)
	case r.topicType != "":
		err = run.awaitStored(ctx, r.Topic, saw.Count, saw.Count+saw.Refused)
	}
	after, usageErr := run.process.Usage()
	if err := errors.Join(err, usageErr); err != nil {
		return err
	}
	phase := load.Phase{Rate: float64(saw.Count) / saw.Seconds, ServerCPU: float64((after.CPU - before.CPU).Microseconds()) / float64(saw.Count)}
	phase.Latency = &load.Percentiles{P99: saw.P99Millis}
	m.Phases, m.Refused = []load.Phase{phase}, map[int32]int64{remoting.SystemError: saw.Refused}
	return nil
}

func (s *server) awaitStored(ctx context.Context, topic string, least, most int64) error {
	operator := admin.NewForBroker(s.dialer, s.broker)
	defer operator.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		detail, err := operator.Topic(ctx, topic)
		if err != nil {
			return err
		}
		if stored := detail.Contents.Messages; stored > most || stored < least && time.Now().After(deadline) {
			return fmt.Errorf("%d messages were acknowledged, and the topic holds %d", least, stored)
		} else if stored >= least {
			return nil
		}
	}
}
