//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

// work is a scenario and its settings. Rows with equal work share one measurement. The zero value is
// no load: a server is only started.
type work struct {
	scenario              string
	connections, inFlight int
	count                 int64 // ends the sending if it comes before the duration
	backlog               bool  // is filled to the count, however long that takes
}

func (w work) String() string {
	if w.scenario == "" {
		return "start"
	}
	return fmt.Sprintf("%s %d x %d", w.scenario, w.connections, w.inFlight)
}

// sample is one measurement of a work.
type sample struct {
	load.Result
	startUp    time.Duration
	idleMemory int64
}

type metric struct {
	unit          string
	lowerIsBetter bool
	of            func(sample) float64
}

// row compares Apogee's defaults with RocketMQ in one flush mode.
type row struct {
	name, title string
	work        work
	flush       flushMode
	metric      metric
}

func allRows() []row {
	const mib = 1 << 20
	var (
		rate       = metric{"/s", false, func(s sample) float64 { return s.Phases[0].Rate }}
		firingRate = metric{"/s", false, func(s sample) float64 { return s.Phases[1].Rate }}
		p99        = metric{" ms", true, func(s sample) float64 { return s.Phases[0].Latency.P99 }}
		cpu        = metric{" µs", true, func(s sample) float64 { return s.Phases[0].ServerCPU }}
		memory     = metric{" MiB", true, func(s sample) float64 { return float64(s.Phases[0].ServerMemory) / mib }}
		idleMemory = metric{" MiB", true, func(s sample) float64 { return float64(s.idleMemory) / mib }}
		startUp    = metric{" s", true, func(s sample) float64 { return s.startUp.Seconds() }}

		pipelined  = work{"send", 4, 256, 4_000_000, false}
		replicated = work{replicatedSend, 4, 256, 4_000_000, false}
		timers     = work{"timers", 4, 256, 100_000, false}
	)
	return []row{
		{"send-async", "send, 4 connections x 256 in flight", pipelined, asyncFlush, rate},
		{"send-sync", "send, 4 connections x 256 in flight", pipelined, syncFlush, rate},
		{"send-replicated", "send with one synchronous replica, 4 x 256", replicated, syncReplica, rate},
		{"send-64x1", "send, 64 connections x 1", work{"send", 64, 1, 0, false}, syncFlush, rate},
		{"send-1x1", "send, 1 connection x 1", work{"send", 1, 1, 0, false}, syncFlush, rate},
		{"backlog", "backlog read, 32 messages a pull", work{"consume", 4, 256, 400_000, true}, asyncFlush, rate},
		{"latency", "end to end p99 at 5,000/s", work{"latency", 4, 256, 0, false}, syncFlush, p99},
		{"cpu", "server CPU per message, 4 x 256", pipelined, asyncFlush, cpu},
		{"memory", "anonymous memory, 4 x 256", pipelined, asyncFlush, memory},
		{"idle-memory", "anonymous memory, idle", work{}, asyncFlush, idleMemory},
		{"start", "start until the first accepted send", work{}, asyncFlush, startUp},
		{"transactions", "transactions, half message and commit", work{"transactions", 4, 256, 1_000_000, false}, asyncFlush, rate},
		{"timer-schedule", "timers scheduled", timers, asyncFlush, rate},
		{"timer-fire", "timers fired", timers, asyncFlush, firingRate},
		{"timer-lateness", "timer lateness p99 at 5,000/s", work{"timer-latency", 4, 256, 0, false}, asyncFlush, p99},
		{"pop", "pop with ack", work{"pop", 4, 256, 100_000, true}, asyncFlush, rate},
		{"filter-tag", "backlog read by tag, 1 in 4 matching", work{"filter-tag", 4, 256, 300_000, true}, asyncFlush, rate},
		{"filter-sql", "backlog read by SQL92, 1 in 4 matching", work{"filter-sql", 4, 256, 300_000, true}, asyncFlush, rate},
	}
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

// worksOf lists what the rows need measured, in any of those flush modes.
func worksOf(rows []row, modes ...flushMode) (works []work) {
	for _, r := range rows {
		if slices.Contains(modes, r.flush) && !slices.Contains(works, r.work) {
			works = append(works, r.work)
		}
	}
	return works
}
