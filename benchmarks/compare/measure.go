//go:build linux

package main

import (
	"context"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

// samples are the rounds of each trial on one kind of server.
type samples map[trial][]sample

func (o *options) measureAll(ctx context.Context, rows []row) (*report, error) {
	apogee, rocketMQ := samples{}, samples{}
	for range o.rounds {
		for _, r := range firstOfEach(rows, row.onApogee) {
			t := r.onApogee()
			m, err := o.measureFresh(ctx, "Apogee: "+r.name, o.startApogee, t)
			if err == nil && t.work.scenario == "send" {
				m.limits, err = o.measureLimits(t)
			}
			if err != nil {
				return nil, err
			}
			apogee[t] = append(apogee[t], m)
		}
	}
	rocketMQRows := firstOfEach(rows, row.onRocketMQ)
	for _, first := range firstOfEach(rows, func(r row) setup { return r.setups.rocketMQ }) {
		others := func(r row) bool { return r.setups.rocketMQ != first.setups.rocketMQ }
		if err := o.measureRocketMQ(ctx, slices.DeleteFunc(slices.Clone(rocketMQRows), others), rocketMQ); err != nil {
			return nil, err
		}
	}
	return newReport(rows, apogee, rocketMQ), nil
}

// measureRocketMQ takes rows of one setup. It keeps one broker for all the rounds, so that its compiler has
// done its work: it first takes a long run of sends, and one round that does not count.
func (o *options) measureRocketMQ(ctx context.Context, rows []row, into samples) error {
	if i := slices.IndexFunc(rows, func(r row) bool { return r.work == work{} }); i >= 0 {
		for t := rows[i].onRocketMQ(); len(into[t]) < o.rounds; {
			m, err := o.measureFresh(ctx, "RocketMQ: "+rows[i].name, o.startRocketMQ, t)
			if err != nil {
				return err
			}
			into[t] = append(into[t], m)
		}
		if rows = slices.Delete(rows, i, i+1); len(rows) == 0 {
			return nil
		}
	}
	return o.withServer(ctx, o.startRocketMQ, rows[0].setups.rocketMQ, func(s *server) error {
		warmUp := *o
		warmUp.duration *= 10
		if _, err := warmUp.measure(ctx, "RocketMQ: warming up", s, s.setup.warmUp()); err != nil {
			return err
		}
		for round := 0; round <= o.rounds; round++ {
			for _, r := range rows {
				m, err := o.measure(ctx, "RocketMQ: "+r.name, s, r.work)
				if err != nil {
					return err
				}
				if round > 0 {
					into[r.onRocketMQ()] = append(into[r.onRocketMQ()], m)
				}
			}
		}
		return nil
	})
}

func (o *options) measureFresh(ctx context.Context, label string, start starter, t trial) (m sample, err error) {
	err = o.withServer(ctx, start, t.setup, func(s *server) (err error) {
		m, err = o.measure(ctx, label, s, t.work)
		return err
	})
	return m, err
}

func (o *options) measure(ctx context.Context, label string, s *server, w work) (sample, error) {
	m := sample{Status: load.Passed, startUp: s.startUp}
	if err := o.settleDisk(); err != nil {
		return m, err
	}
	if w == (work{}) {
		time.Sleep(time.Second)
		usage, err := s.process.Usage()
		m.idleMemory = usage.AnonymousMemory
		return m, err
	}
	if err := await(ctx, s.process, s.isRegistered); err != nil {
		return m, err
	}
	if scenario, _ := load.Find(w.scenario); scenario.Paced {
		if err := o.awaitPromptDisk(); err != nil {
			return m, err
		}
	}
	if w.cold {
		o.readCold(ctx, s, w, &m)
	} else {
		m.Result = play(ctx, w, s.config(w, o.duration))
	}
	if m.Status == load.Passed {
		progress("%s: %s/s, p99 %s ms", label, rounded(rate.of(m)), rounded(p99.of(m)))
	} else {
		progress("%s: %s %s", label, m.Status, m.Error)
	}
	return m, context.Cause(ctx)
}

func (s *server) config(w work, duration time.Duration) load.Config {
	config := w.config(duration)
	config.NameServers, config.GRPC, config.Dialer, config.ServerUsage = []string{s.nameServer}, s.grpc, s.dialer, s.process.Usage
	if w.tls {
		config.Dialer.TLS = load.UnverifiedTLS()
	}
	return config
}

func play(ctx context.Context, w work, config load.Config) load.Result {
	scenario, _ := load.Find(w.scenario)
	result := load.Run(ctx, scenario, config)
	if result.Status != load.Passed && result.Audit != nil {
		result.Error += ": " + result.Audit.String()
	}
	return result
}
