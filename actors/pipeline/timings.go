package pipeline

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/apogee-mq/apogee/messages"
)

// Timings is how long the log takes, over all generations. It costs a few clock readings for a batch.
type Timings struct {
	Sync, Commit prometheus.Histogram

	origin    time.Time
	syncBegan atomic.Int64 // on the clock of [Timings.Now]; 0 between syncs
}

// NewTimings starts with nothing measured.
func NewTimings() *Timings {
	histogram := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(25e-6, 2, 20)})
	}
	return &Timings{
		origin: time.Now(),
		Sync:   histogram("apogee_sync_duration_seconds", "Time of one sync of the commit log"),
		Commit: histogram("apogee_commit_duration_seconds", "Time from handing sends to the log until they are as safe as promised"),
	}
}

// Now reads a monotonic clock.
func (t *Timings) Now() time.Duration { return time.Since(t.origin) }

// SyncingFor is how long the sync under way has taken, or 0.
func (t *Timings) SyncingFor() time.Duration {
	if began := t.syncBegan.Load(); began != 0 {
		return t.Now() - time.Duration(began)
	}
	return 0
}

func (t *Timings) committed(appends []*messages.Append) {
	now := t.Now()
	for _, a := range appends {
		if a.Began != 0 {
			t.Commit.Observe((now - a.Began).Seconds())
		}
	}
}

// Sync is the store's, timed.
func (g *Generation) Sync() error {
	t := g.Timings
	began := t.Now()
	t.syncBegan.Store(int64(began))
	defer t.syncBegan.Store(0)
	err := g.Store.Sync()
	t.Sync.Observe((t.Now() - began).Seconds())
	return err
}
