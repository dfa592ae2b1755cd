//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

// work is a scenario and how it departs from [load.Defaults]. The zero value is no load: a server is only started.
type work struct {
	scenario              string
	connections, inFlight int
	size, batch           int
	topics, queues        int
	groups, rate          int
	varied, tls           bool
	count                 int64 // ends the sending if it comes before the duration
	backlog               bool  // is filled to the count, however long that takes
	cold                  bool  // the backlog leaves the page cache, and is read beside live traffic
}

func (w work) config(duration time.Duration) load.Config {
	c := load.Defaults()
	c.Connections, c.InFlight = cmp.Or(w.connections, c.Connections), cmp.Or(w.inFlight, c.InFlight)
	c.Size, c.Batch = cmp.Or(w.size, c.Size), cmp.Or(w.batch, c.Batch)
	c.Topics, c.Queues = cmp.Or(w.topics, c.Topics), cmp.Or(w.queues, c.Queues)
	c.Groups, c.Rate = cmp.Or(w.groups, c.Groups), cmp.Or(w.rate, c.Rate)
	c.Varied, c.Count, c.Timeout = w.varied, w.count, time.Minute
	if w.topics > 0 {
		c.Kept = fmt.Sprint("bench_", w.topics) // RocketMQ rewrites its whole topic table for each one that it deletes
	}
	if !w.backlog {
		c.Duration = duration
	}
	return c
}

// setup is how a server is started.
type setup struct {
	async      bool // acknowledges before it syncs
	replicated bool // waits for a slave
	signed     bool
	proxy      bool // RocketMQ runs its gRPC proxy inside the broker
	apart      bool // for work whose leavings would slow RocketMQ in later rows
}

func (s setup) flushDiskType() string {
	if s.async {
		return "ASYNC_FLUSH"
	}
	return "SYNC_FLUSH"
}

// sample is one measurement of a work.
type sample struct {
	load.Result
	startUp    time.Duration
	idleMemory int64
	liveAlone  float64 // the p99 of live traffic
	liveBeside float64 // the same while a cold backlog is read
	limits     limits
}

type metric struct {
	unit          string
	lowerIsBetter bool
	of            func(sample) float64
}

// row is one comparison. Rows with equal work and setup share their measurements.
type row struct {
	name, title string
	work        work
	setups      setups
	metric      metric
	goal        float64 // how many times better Apogee should be
}

// diskBound tells that so many bytes are in flight that most of the disk's own rate also meets the goal.
func (r row) diskBound() bool { return r.work.size >= 64<<10 || r.work.batch > 1 }

type setups struct{ apogee, rocketMQ setup }

func both(s setup) setups { return setups{s, s} }

var (
	bothSync  = both(setup{})
	bothAsync = both(setup{async: true})
	defaults  = setups{rocketMQ: setup{async: true}} // only Apogee syncs
)

func (s setups) flush() string {
	switch {
	case s.apogee.async:
		return "neither"
	case s.rocketMQ.async:
		return "Apogee"
	}
	return "both"
}

const mib = 1 << 20

var (
	rate       = metric{"/s", false, func(s sample) float64 { return s.Phases[0].Rate }}
	firingRate = metric{"/s", false, func(s sample) float64 { return s.Phases[1].Rate }}
	p99        = metric{" ms", true, func(s sample) float64 { return s.Phases[0].Latency.P99 }}
	liveP99    = metric{" ms", true, func(s sample) float64 { return s.liveBeside }}
	liveGrowth = metric{"x", true, func(s sample) float64 { return s.liveBeside / s.liveAlone }}
	cpu        = metric{" µs", true, func(s sample) float64 { return s.Phases[0].ServerCPU }}
	memory     = metric{" MiB", true, func(s sample) float64 { return float64(s.Phases[0].ServerMemory) / mib }}
	idleMemory = metric{" MiB", true, func(s sample) float64 { return float64(s.idleMemory) / mib }}
	startUp    = metric{" s", true, func(s sample) float64 { return s.startUp.Seconds() }}
)

func allRows() []row {
	const most = 4_000_000
	var (
		pipelined = work{scenario: "send", count: most}
		many      = work{scenario: "send", connections: 64, inFlight: 1}
		one       = work{scenario: "send", connections: 1, inFlight: 1}
		cold      = work{scenario: "consume", count: 1_000_000, backlog: true, cold: true}
		latency   = work{scenario: "latency"}
		timers    = work{scenario: "timers", count: 100_000}
		apart     = setups{rocketMQ: setup{async: true, apart: true}}
		signed    = setups{setup{signed: true}, setup{async: true, signed: true}}
	)
	backlog := func(scenario string, count int64) work { return work{scenario: scenario, count: count, backlog: true} }
	return append([]row{
		{"send-sync", "send, 4 connections x 256 in flight", pipelined, bothSync, rate, 10},
		{"send", "send, 4 x 256", pipelined, defaults, rate, 5},
		{"send-small", "send, 4 x 256, 128 B", work{scenario: "send", size: 128, count: 2 * most}, defaults, rate, 6},
		{"send-queues", "send, 4 x 256, over 1,000 queues", work{scenario: "send", queues: 1000, count: most}, defaults, rate, 4},
		{"send-topics", "send, 4 x 256, over 10,000 topics", work{scenario: "send", topics: 10_000, queues: 1, count: most}, apart, rate, 4},
		{"send-varied", "send, 4 x 256, varied input over 100 topics", work{scenario: "send", topics: 100, queues: 4, varied: true, count: most}, defaults, rate, 2},
		{"send-64x1-sync", "send, 64 connections x 1", many, bothSync, rate, 2},
		{"send-64x1-async", "send, 64 connections x 1", many, bothAsync, rate, 2},
		{"send-1x1-sync", "send, 1 connection x 1", one, bothSync, rate, 1.5},
		{"send-1x1-async", "send, 1 connection x 1", one, bothAsync, rate, 2},
		{"send-large", "send, 4 x 32, 64 KiB", work{scenario: "send", inFlight: 32, size: 64 << 10, count: most / 64}, defaults, rate, 2},
		{"send-batch", "send, 4 x 32, batches of 32", work{scenario: "send", inFlight: 32, batch: 32, count: most}, defaults, rate, 2},
		{"send-tls", "send, 4 x 256, with TLS", work{scenario: "send", tls: true, count: most}, defaults, rate, 2},
		{"send-signed", "send, 4 x 256, with access control", pipelined, signed, rate, 2},
		{"send-replicated", "send, 4 x 256, one synchronous replica", pipelined, both(setup{replicated: true}), rate, 3},
		{"backlog", "backlog read from the page cache", backlog("consume", 400_000), defaults, rate, 2},
		{"backlog-groups", "backlog read by 100 groups", work{scenario: "consume", groups: 100, count: 10_000, backlog: true}, defaults, rate, 2},
		{"backlog-cold", "backlog read from disk, beside live traffic", cold, defaults, rate, 2},
		{"live-p99", "p99 of that live traffic", cold, defaults, liveP99, 0},
		{"live-growth", "that p99 over the one without the reader", cold, defaults, liveGrowth, 0},
		{"latency-sync", "end to end p99 at 5,000/s", latency, bothSync, p99, 2},
		{"latency-async", "end to end p99 at 5,000/s", latency, bothAsync, p99, 2},
		{"latency-held", "the same with 1,000 held pulls", work{scenario: "latency", queues: 1000}, bothSync, p99, 2},
		{"latency-groups", "end to end p99 at 200/s, to 100 groups", work{scenario: "latency", groups: 100, rate: 200}, bothSync, p99, 2},
		{"cpu", "server CPU per message, 4 x 256", pipelined, defaults, cpu, 10},
		{"memory", "anonymous memory, 4 x 256", pipelined, defaults, memory, 20},
		{"idle-memory", "anonymous memory, idle", work{}, defaults, idleMemory, 20},
		{"start", "start until the first accepted send", work{}, defaults, startUp, 2},
		{"transactions", "transactions, half message and commit", work{scenario: "transactions", count: 1_000_000}, defaults, rate, 2},
		{"timer-schedule", "timers scheduled", timers, defaults, rate, 2},
		{"timer-fire", "timers fired", timers, defaults, firingRate, 2},
		{"timer-lateness", "timer lateness p99 at 5,000/s", work{scenario: "timer-latency"}, defaults, p99, 2},
		{"pop", "pop with ack", backlog("pop", 100_000), defaults, rate, 2},
		{"filter-tag", "backlog read by tag, 1 in 4 matching", backlog("filter-tag", 300_000), defaults, rate, 2},
		{"filter-sql", "backlog read by SQL92, 1 in 4 matching", backlog("filter-sql", 300_000), defaults, rate, 2},
		{"lookup", "lookup by unique key", backlog("lookup", 100_000), defaults, rate, 2},
	}, grpcRows()...)
}

func chooseRows(names []string) ([]row, error) {
	rows := allRows()
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			return nil, fmt.Errorf("there is no row %q; --help lists them", name)
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool { return len(names) > 0 && !slices.Contains(names, r.name) }), nil
}

// trial is a work on a server with one setup.
type trial struct {
	work  work
	setup setup
}

func (r row) onApogee() trial   { return trial{r.work, r.setups.apogee} }
func (r row) onRocketMQ() trial { return trial{r.work, r.setups.rocketMQ} }

// firstOfEach keeps one row for each distinct key.
func firstOfEach[K comparable](rows []row, key func(row) K) (kept []row) {
	for _, r := range rows {
		if !slices.ContainsFunc(kept, func(k row) bool { return key(k) == key(r) }) {
			kept = append(kept, r)
		}
	}
	return kept
}
