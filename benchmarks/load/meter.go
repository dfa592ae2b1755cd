package load

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

// meter totals the work of many connections, which report once per read.
type meter struct {
	start    time.Duration
	messages atomic.Int64
	latest   atomic.Int64 // when messages last grew

	mu         sync.Mutex
	histograms []histogram
}

func (m *meter) add(messages int, now time.Duration) {
	if messages > 0 {
		m.messages.Add(int64(messages))
		m.latest.Store(int64(now))
	}
}

func (m *meter) end() time.Duration { return time.Duration(m.latest.Load()) }

// histogram returns one for a single goroutine to fill.
func (m *meter) histogram() histogram {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.histograms = append(m.histograms, newHistogram())
	return m.histograms[len(m.histograms)-1]
}

// percentiles may be called only once those goroutines have ended.
func (m *meter) percentiles() *Percentiles {
	all := newHistogram()
	for _, h := range m.histograms {
		all.micros.Merge(h.micros)
	}
	return all.percentiles()
}

// measure runs work as a timed phase, which ends with the last message that m counts.
func (r *run) measure(ctx context.Context, name string, m *meter, work func(context.Context) error) error {
	phase := Phase{Name: name}
	m.start = r.now()
	harnessBefore, serverBefore := ownCPU(), r.serverUsage().CPU
	stop := r.watch(name, m, &phase.ServerMemory)
	err := work(ctx)
	stop()
	end := m.end()
	if r.pops && r.Paced {
		end = r.sent.end() // later come only the messages that were left unacknowledged on purpose
	}
	if phase.Messages = m.messages.Load(); err != nil || phase.Messages == 0 || end <= m.start {
		return err
	}
	microsEach := func(d time.Duration) float64 { return float64(d.Microseconds()) / float64(phase.Messages) }
	phase.HarnessCPU, phase.ServerCPU = microsEach(ownCPU()-harnessBefore), microsEach(r.serverUsage().CPU-serverBefore)
	phase.Seconds = (end - m.start).Seconds()
	phase.Rate = float64(phase.Messages) / phase.Seconds
	phase.MiBPerSecond = phase.Rate * float64(r.Size) / (1 << 20)
	phase.Latency, phase.PacerLag = m.percentiles(), r.pacerLag.percentiles()
	r.result.Phases = append(r.result.Phases, phase)
	return nil
}

// watch reports progress and tracks the server's peak memory, until it is stopped.
func (r *run) watch(phase string, m *meter, peakMemory *int64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for more := true; more; {
			more = sleep(ctx, 100*time.Millisecond) == nil
			if r.Progress != nil {
				r.Progress(phase, m.messages.Load())
			}
			if peakMemory != nil {
				*peakMemory = max(*peakMemory, r.serverUsage().AnonymousMemory)
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

// serverUsage is zero where it cannot be known, and the result then leaves it out.
func (r *run) serverUsage() (usage launch.Usage) {
	if r.ServerUsage != nil {
		usage, _ = r.ServerUsage()
	}
	return usage
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
