//go:build linux

package main

import (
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
	Disk  disk         `json:"disk"`
	Rows  []comparison `json:"rows"`
}

type comparison struct {
	Row           string  `json:"row"`
	Title         string  `json:"title"`
	RocketMQFlush string  `json:"rocketmqFlush"`
	Apogee        figure  `json:"apogee"`
	RocketMQ      figure  `json:"rocketmq"`
	Advantage     float64 `json:"advantage,omitempty"` // above 1 where Apogee is better
	unit          string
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

func newReport(rows []row, apogee samples, rocketMQ map[flushMode]samples, d disk) *report {
	all := &report{Cores: runtime.NumCPU(), Disk: d}
	for _, r := range rows {
		c := comparison{
			Row: r.name, Title: r.title, RocketMQFlush: r.flush.String(), unit: r.metric.unit,
			Apogee: newFigure(apogee[r.work], r.metric), RocketMQ: newFigure(rocketMQ[r.flush][r.work], r.metric),
		}
		if c.Apogee.Median > 0 && c.RocketMQ.Median > 0 {
			if c.Advantage = c.Apogee.Median / c.RocketMQ.Median; r.metric.lowerIsBetter {
				c.Advantage = 1 / c.Advantage
			}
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
		f.Median = median(f.Rounds)
	}
	return f
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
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

func (r *report) printMarkdown(w io.Writer) {
	fmt.Fprintf(w, "| Work | Apogee, sync flush | RocketMQ %s | RocketMQ's flush | Apogee is better by |\n|---|--:|--:|---|--:|\n", rocketMQVersion)
	for _, c := range r.Rows {
		advantage := ""
		if c.Advantage > 0 {
			advantage = rounded(c.Advantage) + "x"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", c.Title, c.Apogee.cell(c.unit), c.RocketMQ.cell(c.unit), c.RocketMQFlush, advantage)
	}
	fmt.Fprintf(w, "\n%d cores. The disk alone, with write and fdatasync: %s/s of 1 KiB, and %s MiB/s in writes of 1 MiB.\n",
		r.Cores, rounded(r.Disk.SyncsPerSecond), rounded(r.Disk.MiBPerSecond))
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
