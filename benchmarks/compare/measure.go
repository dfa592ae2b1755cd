//go:build linux

package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

// samples are the rounds of each work on one kind of server.
type samples map[work][]sample

func (o *options) measureAll(ctx context.Context, rows []row) (*report, error) {
	progress("measuring the disk")
	disk, err := measureDisk(o.workDir, o.rounds)
	if err != nil {
		return nil, err
	}
	apogee := samples{}
	for range o.rounds {
		for _, w := range worksOf(rows, syncFlush, asyncFlush, syncReplica) {
			start := o.startApogee
			if w.scenario == replicatedSend {
				start = o.startApogeePair
			}
			if err := o.measureFresh(ctx, "Apogee", start, w, apogee); err != nil {
				return nil, err
			}
		}
	}
	rocketMQ := map[flushMode]samples{}
	for _, flush := range []flushMode{asyncFlush, syncFlush, syncReplica} {
		if rocketMQ[flush], err = o.measureRocketMQ(ctx, flush, worksOf(rows, flush)); err != nil {
			return nil, err
		}
	}
	return newReport(rows, apogee, rocketMQ, disk), nil
}

// measureRocketMQ keeps one broker for all the rounds, so that its compiler has done its work: it
// first takes a long run of sends, and one round that does not count.
func (o *options) measureRocketMQ(ctx context.Context, flush flushMode, works []work) (samples, error) {
	name, measured := "RocketMQ "+flush.String(), samples{}
	start := func(ctx context.Context, dir string) (*server, error) { return o.startRocketMQ(ctx, dir, flush) }
	if i := slices.Index(works, work{}); i >= 0 {
		works = slices.Delete(works, i, i+1)
		for range o.rounds {
			if err := o.measureFresh(ctx, name, start, work{}, measured); err != nil {
				return nil, err
			}
		}
	}
	if len(works) == 0 {
		return measured, nil
	}
	return measured, o.withServer(ctx, start, func(s *server) error {
		warmUp := *o
		warmUp.duration *= 4
		err := warmUp.measure(ctx, name+", warming up", s, work{scenario: "send", connections: 4, inFlight: 256}, samples{})
		for round := 0; round <= o.rounds; round++ {
			label, into := name, measured
			if round == 0 {
				label, into = name+", warming up", samples{}
			}
			for _, w := range works {
				if err == nil {
					err = o.measure(ctx, label, s, w, into)
				}
			}
		}
		return err
	})
}

func (o *options) measureFresh(ctx context.Context, name string, start starter, w work, into samples) error {
	return o.withServer(ctx, start, func(s *server) error { return o.measure(ctx, name, s, w, into) })
}

func (o *options) measure(ctx context.Context, name string, s *server, w work, into samples) error {
	if err := o.settleDisk(); err != nil {
		return err
	}
	m := sample{Result: load.Result{Status: load.Passed}, startUp: s.startUp}
	if scenario, isLoad := load.Find(strings.TrimSuffix(w.scenario, replicatedSuffix)); isLoad {
		if err := await(ctx, s.process, s.isRegistered); err != nil {
			return err
		}
		config := load.Defaults()
		config.NameServers, config.ServerUsage = []string{s.nameServer}, s.process.Usage
		config.Connections, config.InFlight, config.Count = w.connections, w.inFlight, w.count
		config.Timeout = 30 * time.Second
		if !w.backlog {
			config.Duration = o.duration
		}
		if m.Result = load.Run(ctx, scenario, config); m.Status != load.Passed && m.Audit != nil {
			m.Error += ": " + m.Audit.String()
		}
	} else {
		time.Sleep(time.Second)
		usage, err := s.process.Usage()
		if err != nil {
			return err
		}
		m.idleMemory = usage.AnonymousMemory
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	progress("%s: %s: %s %s", name, w, m.Status, m.Error)
	into[w] = append(into[w], m)
	return nil
}
