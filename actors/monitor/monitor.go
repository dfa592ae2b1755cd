// Package monitor is the actor that looks the daemon over at intervals, for the alerts and the live charts.
package monitor

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/alerts"
	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	// calmChecks is for how many intervals a trouble must stay away to be resolved.
	calmChecks = 15
	// restFactor keeps the checks of a large broker to about a fiftieth of one core.
	restFactor = 50
	// A rest is no longer than either of these, since a check also looks slow when the machine pauses.
	longestRest, mostChecksSkipped = time.Minute, 30
)

// Config is what to look at, and whom to tell.
type Config struct {
	Settings func() *settings.Config
	Tree     *supervise.Tree
	Broker   *broker.Broker            // nil for a name server alone
	Replica  func() replication.Status // nil for a broker that shares its log with none
	Notify   func(alerts.Event)        // may be nil; must not block
	Log      zerolog.Logger
}

// Monitor keeps what it knows outside its actor, so a restart neither repeats an alert nor forgets one.
type Monitor struct {
	cfg Config
	ref *supervise.Ref

	// Only the actor touches these.
	rules     []*rule
	checker   checker
	sampler   sampler
	restUntil time.Time

	firing  atomic.Pointer[[]remoting.Alert]
	samples atomic.Pointer[[]remoting.Sample]
}

// Start spawns the actor, whose first look is an interval away.
func Start(cfg Config) *Monitor {
	m := &Monitor{cfg: cfg, checker: checker{Config: cfg}, sampler: sampler{at: time.Now()}}
	m.rules = m.checker.rules()
	m.firing.Store(&[]remoting.Alert{})
	m.samples.Store(&[]remoting.Sample{})
	m.ref = cfg.Tree.Spawn("monitor", func(self *supervise.Ref) actor.Actor { return &watchman{m, self} })
	return m
}

// Stop waits for a look that is under way.
func (m *Monitor) Stop() { m.ref.Stop() }

// Firing lists the alerts, oldest first. It does not block.
func (m *Monitor) Firing() []remoting.Alert { return *m.firing.Load() }

// Samples lists those taken after a time, oldest first. It does not block.
func (m *Monitor) Samples(after int64) []remoting.Sample {
	all := *m.samples.Load()
	first, _ := slices.BinarySearchFunc(all, after+1, func(s remoting.Sample, at int64) int { return cmp.Compare(s.At, at) })
	return all[first:]
}

type watchman struct {
	*Monitor
	self *supervise.Ref
}

func (w *watchman) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case supervise.Wake:
		w.look()
	case *actor.Started:
	default:
		return
	}
	w.self.WakeBy(time.Now().Add(w.cfg.Settings().MonitorInterval))
}

func (m *Monitor) look() {
	if now := time.Now(); !now.Before(m.restUntil) {
		m.check(now)
		rest := restFactor * (time.Since(now) - m.checker.waited)
		m.restUntil = now.Add(min(rest, longestRest, mostChecksSkipped*m.cfg.Settings().MonitorInterval))
	}
	if b := m.cfg.Broker; b != nil {
		samples := *m.samples.Load()
		samples = append(samples[max(len(samples)+1-MaxSamples, 0):], m.sampler.take(b, m.checker.lag, time.Now()))
		m.samples.Store(&samples)
	}
}

func (m *Monitor) check(now time.Time) {
	cfg, firing := m.cfg.Settings(), []remoting.Alert{}
	for _, r := range m.rules {
		// An alert stays as it is while its check fails, as during a recovery of the store.
		if troubles, err := r.find(cfg, now); err == nil {
			if slices.Contains(cfg.AlertsOff, r.Name) {
				troubles = nil
			}
			for _, event := range r.Check(now, troubles, r.patience(cfg), calmChecks*cfg.MonitorInterval) {
				m.tell(event)
			}
		}
		firing = append(firing, r.Firing()...)
	}
	slices.SortFunc(firing, func(a, b remoting.Alert) int {
		return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Subject, b.Subject))
	})
	m.firing.Store(&firing)
}

func (m *Monitor) tell(event alerts.Event) {
	level, news := zerolog.InfoLevel, "an alert has resolved"
	if event.Firing {
		level, news = zerolog.WarnLevel, "an alert is firing"
	}
	m.cfg.Log.WithLevel(level).Str("alert", event.Name).Str("subject", event.Subject).Str("cause", event.Message).Msg(news)
	if m.cfg.Notify != nil {
		m.cfg.Notify(event)
	}
}
