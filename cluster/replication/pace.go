package replication

import "time"

const (
	// CatchUpRate is how many bytes a second a distant follower may gain on a master that is taking writes.
	CatchUpRate = 64 << 20
	// distant is how far behind a follower must be for its copying to be paced.
	distant = 32 << 20
)

// Pacer keeps a follower's catching up from starving live traffic. It allows for the log's growth, so the
// follower always gains, and does not slow it at all while the master is idle.
type Pacer struct {
	end     int64
	grownAt time.Time
}

// Pause is how long to wait after sending size bytes, up to a position, of a log that now has this end.
func (p *Pacer) Pause(now time.Time, size int, position, end int64) time.Duration {
	grown := end - p.end
	if p.end > 0 && grown > 0 {
		p.grownAt = now
	}
	if p.end = end; end-position < distant || now.Sub(p.grownAt) > time.Second/2 {
		return 0
	}
	return time.Duration(max(int64(size)-grown, 0)) * time.Second / CatchUpRate
}
