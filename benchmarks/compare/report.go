//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

type report struct {
	Cores int          `json:"cores"`
	Rows  []comparison `json:"rows"`
}

type comparison struct {
	Row       string  `json:"row"`
	Title     string  `json:"title"`
	Syncs     string  `json:"syncs"` // which server does before it acknowledges
	Apogee    figure  `json:"apogee"`
	RocketMQ  figure  `json:"rocketmq"`
	Advantage float64 `json:"advantage,omitempty"` // above 1 where Apogee is better
	Goal      float64 `json:"goal,omitempty"`
	Met       bool    `json:"met"`
	Sockets   float64 `json:"socketLimit,omitempty"`
	Disk      float64 `json:"diskLimit,omitempty"`
	unit      string
}

// figure has a median only if every round passed its check.
type figure struct {
	Status  load.Status   `json:"status"`
	Error   string        `json:"error,omitempty"`
	Median  float64       `json:"median,omitempty"`
	Rounds  []float64     `json:"rounds,omitempty"`
	Refused int64         `json:"refused"`
	Results []load.Result `json:"results,omitempty"`
}

func newReport(rows []row, apogee, rocketMQ samples) *report {
	all := &report{Cores: runtime.NumCPU()}
	for _, r := range rows {
		ours := apogee[r.onApogee()]
		c := comparison{
			Row: r.name, Title: r.title, Syncs: r.setups.flush(), Goal: r.goal, unit: r.metric.unit,
			Apogee: newFigure(ours, r.metric), RocketMQ: newFigure(rocketMQ[r.onRocketMQ()], r.metric),
		}
		if !r.metric.lowerIsBetter {
			c.Sockets = medianOf(ours, func(s sample) float64 { return s.limits.sockets })
			c.Disk = medianOf(ours, func(s sample) float64 { return s.limits.disk })
		}
		if c.Apogee.Median > 0 && c.RocketMQ.Median > 0 {
			if c.Advantage = c.Apogee.Median / c.RocketMQ.Median; r.metric.lowerIsBetter {
				c.Advantage = 1 / c.Advantage
			}
		}
		const mostOfTheDisk = 0.8
		if c.Met = c.Advantage >= c.Goal; !c.Met && r.diskBound() && c.Disk > 0 {
			c.Met = c.Apogee.Median >= mostOfTheDisk*c.Disk
		}
		all.Rows = append(all.Rows, c)
	}
	return all
}

func newFigure(rounds []sample, m metric) figure {
	f := figure{Status: load.Passed}
	for _, s := range rounds {
		if s.Scenario != "" {
			f.Results = append(f.Results, s.Result)
		}
		for _, n := range s.Refused {
			f.Refused += n
		}
		if s.Status == load.Passed {
			f.Rounds = append(f.Rounds, m.of(s))
		} else {
			f.Status, f.Error = s.Status, s.Error
		}
	}
	if f.Status == load.Passed {
		f.Median = medianOf(rounds, m.of)
	}
	return f
}

func medianOf[T any](items []T, value func(T) float64) float64 {
	sorted := make([]float64, len(items))
	for i, item := range items {
		sorted[i] = value(item)
	}
	slices.Sort(sorted)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *report) failures() (err error) {
	for _, c := range r.Rows {
		for i, f := range []figure{c.Apogee, c.RocketMQ} {
			if f.Status != load.Passed {
				err = errors.Join(err, fmt.Errorf("%s on %s: %s: %s", c.Row, []string{"Apogee", "RocketMQ"}[i], f.Status, f.Error))
			}
		}
	}
	return err
}

func (r *report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r *report) printMarkdown(w io.Writer) {
	fmt.Fprintf(w, "| Work | Who syncs | Apogee | RocketMQ %s | Better by | Goal |\n|---|---|--:|--:|--:|--:|\n", rocketMQVersion)
	for _, c := range r.Rows {
		goal := withUnit(c.Goal, "x")
		switch {
		case !c.Met:
			goal += ", missed"
		case c.Advantage < c.Goal:
			goal += ", or 80% of the disk"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", c.Title, c.Syncs, c.Apogee.cell(c.unit), c.RocketMQ.cell(c.unit), withUnit(c.Advantage, "x"), goal)
	}
	fmt.Fprint(w, "\n| Work | Who syncs | Sockets alone | Disk alone | Apogee, of the lower | Apogee's CPU | RocketMQ's CPU | Harness's CPU |\n|---|---|--:|--:|--:|--:|--:|--:|\n")
	for _, c := range r.Rows {
		if c.Sockets > 0 && c.Advantage > 0 {
			server, harness := func(p load.Phase) float64 { return p.ServerCPU }, func(p load.Phase) float64 { return p.HarnessCPU }
			fmt.Fprintf(w, "| %s | %s | %s | %s | %.0f%% | %s | %s | %s |\n", c.Title, c.Syncs, withUnit(c.Sockets, "/s"), withUnit(c.Disk, "/s"),
				100*c.Apogee.Median/min(c.Sockets, cmp.Or(c.Disk, c.Sockets)), c.Apogee.cpu(server), c.RocketMQ.cpu(server), c.Apogee.cpu(harness))
		}
	}
}

func (f figure) cpu(of func(load.Phase) float64) string {
	return withUnit(medianOf(f.Results, func(r load.Result) float64 { return of(r.Phases[0]) }), " µs")
}

// withUnit leaves a figure that was not measured blank.
func withUnit(value float64, unit string) string {
	if value == 0 {
		return ""
	}
	return rounded(value) + unit
}

func (f figure) cell(unit string) string {
	switch {
	case f.Status != load.Passed:
		return string(f.Status)
	case f.Refused > 0:
		return fmt.Sprintf("%s%s (%s refused)", rounded(f.Median), unit, humanize.Comma(f.Refused))
	}
	return rounded(f.Median) + unit
}

// rounded keeps three significant digits, which is more than the noise allows.
func rounded(value float64) string {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return humanize.Commaf(value)
}
