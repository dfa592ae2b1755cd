package expiry

import (
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/storage"
)

// plan is what to do about the log now.
type plan struct {
	below int64 // delete the segments below this position
	roll  bool  // end the last segment, so that its turn can come
}

// occasion is why expiry may run outside its hours.
type occasion struct{ diskFull, requested bool }

func decide(segments []storage.Segment, cfg *settings.Config, now time.Time, why occasion) (p plan) {
	last := segments[len(segments)-1]
	cutoff := now.Add(-cfg.FileReservedTime).UnixMilli()
	isOld := func(s storage.Segment) bool { return s.FirstTime != 0 && s.FirstTime <= cutoff }
	inHours := why.diskFull || why.requested || len(cfg.DeleteWhen) == 0 || slices.Contains(cfg.DeleteWhen, now.Hour())

	for i, next := range segments[1:] {
		// Time never decreases, so all of a segment is as old as the start of the next.
		expired := inHours && isOld(next)
		overCap := cfg.MaxStoreSize > 0 && last.End-segments[i].Start > cfg.MaxStoreSize
		forced := i == 0 && why.diskFull && cfg.CleanFileForciblyEnable
		if expired || overCap || forced {
			p.below = next.Start
		}
	}
	size := last.End - last.Start
	const worthFreeing = 1 << 20
	p.roll = isOld(last) ||
		cfg.MaxStoreSize > 0 && size > cfg.MaxStoreSize/4 ||
		why.diskFull && cfg.CleanFileForciblyEnable && len(segments) == 1 && size > worthFreeing
	return p
}
