package monitor

import (
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/apogee-mq/apogee/actors/admin"
	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxSamples is how many are kept.
const MaxSamples = 300

// sampler holds the totals at the last sample.
type sampler struct {
	at      time.Time
	in, out stats.Count
	commits *dto.Histogram
}

func (s *sampler) take(b *broker.Broker, lag admin.Lag, now time.Time) remoting.Sample {
	var commits dto.Metric
	_ = b.Journal.Store().Timings.Commit.Write(&commits) // a histogram's cannot fail
	traffic, before := b.Stats.Traffic(), *s
	*s = sampler{at: now, in: traffic.In.Total, out: traffic.Out.Total, commits: commits.Histogram}
	rate := func(total, former int64) float64 { return float64(total-former) / now.Sub(before.at).Seconds() }
	return remoting.Sample{
		At:       now.UnixMilli(),
		InPerSec: rate(s.in.Messages, before.in.Messages), InBytesPerSec: rate(s.in.Bytes, before.in.Bytes),
		OutPerSec: rate(s.out.Messages, before.out.Messages), OutBytesPerSec: rate(s.out.Bytes, before.out.Bytes),
		LatencyP50Ms: 1000 * quantile(0.5, before.commits, s.commits), LatencyP99Ms: 1000 * quantile(0.99, before.commits, s.commits),
		Lag: lag.Messages(), LagAgeMs: lag.Age.Milliseconds(),
	}
}

// quantile estimates one of what was observed between two readings, as Prometheus would. The first may be nil.
func quantile(q float64, before, after *dto.Histogram) float64 {
	rank := q * float64(after.GetSampleCount()-before.GetSampleCount())
	if rank == 0 {
		return 0
	}
	var floor, below float64
	for i, bucket := range after.Bucket {
		count := float64(bucket.GetCumulativeCount())
		if before != nil {
			count -= float64(before.Bucket[i].GetCumulativeCount())
		}
		if count >= rank {
			return floor + (bucket.GetUpperBound()-floor)*(rank-below)/(count-below)
		}
		floor, below = bucket.GetUpperBound(), count
	}
	return floor
}
