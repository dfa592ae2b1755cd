package load

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/dustin/go-humanize"
)

// Status is how a scenario ended.
type Status string

// The ways to end.
const (
	Passed    Status = "passed"
	Failed    Status = "failed"
	NotServed Status = "not served"
)

// Result is what one scenario measured and found.
type Result struct {
	Scenario string          `json:"scenario"`
	Status   Status          `json:"status"`
	Error    string          `json:"error,omitempty"`
	Phases   []Phase         `json:"phases"`
	Refused  map[int32]int64 `json:"refused"`         // requests, by status
	Audit    *Audit          `json:"audit,omitempty"` // absent if the run ended before it
	Chaos    *Chaos          `json:"chaos,omitempty"`
}

// Phase is one timed part of a scenario.
type Phase struct {
	Name         string       `json:"name"`
	Messages     int64        `json:"messages"`
	Seconds      float64      `json:"seconds"`
	Rate         float64      `json:"rate"`
	MiBPerSecond float64      `json:"mibPerSecond"` // of bodies
	Latency      *Percentiles `json:"latencyMs,omitempty"`
	PacerLag     *Percentiles `json:"pacerLagMs,omitempty"` // the harness's own part of Latency
	HarnessCPU   float64      `json:"harnessCpuMicrosPerMessage"`
	ServerCPU    float64      `json:"serverCpuMicrosPerMessage,omitempty"`
	ServerMemory int64        `json:"serverAnonymousBytes,omitempty"` // the peak
}

// Percentiles are in milliseconds.
type Percentiles struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

func (p *Percentiles) String() string {
	return fmt.Sprintf("p50 %.3f ms, p99 %.3f ms, p99.9 %.3f ms, max %.3f ms", p.P50, p.P99, p.P999, p.Max)
}

// histogram holds durations of up to an hour, to within 1%.
type histogram struct{ micros *hdrhistogram.Histogram }

func newHistogram() histogram { return histogram{hdrhistogram.New(1, time.Hour.Microseconds(), 2)} }

func (h histogram) add(d time.Duration) {
	_ = h.micros.RecordValue(min(max(d, 0), time.Hour).Microseconds()) // fails only out of range
}

func (h histogram) percentiles() *Percentiles {
	if h.micros.TotalCount() == 0 {
		return nil
	}
	at := func(percentile float64) float64 { return float64(h.micros.ValueAtPercentile(percentile)) / 1000 }
	return &Percentiles{P50: at(50), P99: at(99), P999: at(99.9), Max: at(100)}
}

// Print writes the result for people.
func (r *Result) Print(w io.Writer) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "  %-11s %s\n", label, fmt.Sprintf(format, args...))
	}
	fmt.Fprintf(w, "%s: %s\n", r.Scenario, r.Status)
	for _, p := range r.Phases {
		line(p.Name, "%s messages/s, %.1f MiB/s (%s in %.2f s)", humanize.Comma(int64(p.Rate+0.5)), p.MiBPerSecond, humanize.Comma(p.Messages), p.Seconds)
		if p.Latency != nil {
			line("latency", "%s", p.Latency)
		}
		if p.PacerLag != nil {
			line("pacer lag", "%s", p.PacerLag)
		}
		if p.ServerMemory > 0 {
			line("server", "%.2f µs of CPU a message, %s of anonymous memory", p.ServerCPU, humanize.IBytes(uint64(p.ServerMemory)))
		}
		line("harness", "%.2f µs of CPU a message", p.HarnessCPU)
	}
	for _, status := range slices.Sorted(maps.Keys(r.Refused)) {
		line("refused", "%s requests with status %d", humanize.Comma(r.Refused[status]), status)
	}
	if c := r.Chaos; c != nil {
		var crashes []string
		for _, name := range slices.Sorted(maps.Keys(c.Crashes)) {
			crashes = append(crashes, fmt.Sprintf("%q %d", name, c.Crashes[name]))
		}
		line("crashed", "%s", strings.Join(crashes, ", "))
		line("restarts", "%d", c.Restarts)
		if c.Recovery != nil {
			line("recovery", "%s", c.Recovery)
		}
	}
	if r.Audit != nil {
		line("checked", "%s messages: %s", humanize.Comma(r.Audit.Expected), r.Audit)
	}
	if r.Error != "" {
		line("error", "%s", r.Error)
	}
}
