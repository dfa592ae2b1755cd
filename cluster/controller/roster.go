package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// Timings of failure detection.
const (
	// ReportInterval is how often a replica reports to every member.
	ReportInterval = 100 * time.Millisecond
	// DeadAfter is the silence after which a master is replaced.
	DeadAfter = 1500 * time.Millisecond

	freshWithin = 500 * time.Millisecond // a candidate must have reported this lately
	settleTime  = 500 * time.Millisecond // a new group waits this long for more of its replicas
	stuckAfter  = 10 * time.Second       // a master that reports and does not serve gives way
)

// Step is how much of the time between two ticks counts as others' silence. A tick that comes late means that this
// process was not running, and so could not have heard them.
func Step(elapsed time.Duration) time.Duration { return min(elapsed, 2*ReportInterval) }

// Heard is a replica's last report.
type Heard struct {
	Report
	Silence    time.Duration // since then
	Known      time.Duration // since its first
	NotServing time.Duration // since it last served, or its epoch changed
}

func (h Heard) alive() bool { return h.Node != "" && h.Silence < DeadAfter }

// roster is what one member has heard. Every member keeps one, so a new leader need not wait to learn who is dead.
type roster struct {
	age    time.Duration
	groups map[string]map[string]Heard
}

func (r *roster) hear(report Report) {
	if r.groups == nil {
		r.groups = map[string]map[string]Heard{}
	}
	if r.groups[report.Group] == nil {
		r.groups[report.Group] = map[string]Heard{}
	}
	h := r.groups[report.Group][report.Node]
	// Followers get a batch before the master has synced it, so they stay ahead of a master whose disk hangs.
	hangs := report.End == h.End && slices.ContainsFunc(report.Followers, func(p replication.Progress) bool { return p.End > report.End })
	if report.Serving && !hangs || report.Epoch != h.Epoch {
		h.NotServing = 0
	}
	h.Report, h.Silence = report, 0
	r.groups[report.Group][report.Node] = h
}

func (r *roster) advance(step time.Duration) {
	const forgetAfter = time.Hour
	r.age += step
	for name, reports := range r.groups {
		for node, h := range reports {
			h.Silence, h.Known, h.NotServing = h.Silence+step, h.Known+step, h.NotServing+step
			if reports[node] = h; h.Silence > forgetAfter {
				delete(reports, node)
			}
		}
		if len(reports) == 0 {
			delete(r.groups, name)
		}
	}
}

// of gives the reports of a group's replicas. One that was never heard has been silent since this member started.
func (r *roster) of(g Group) map[string]Heard {
	reports := map[string]Heard{}
	for node := range g.Members {
		reports[node] = Heard{Silence: r.age}
	}
	maps.Copy(reports, r.groups[g.Name])
	return reports
}
