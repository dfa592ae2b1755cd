package expiry

import (
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/storage"
)

// plan is what to do about the log now.
type plan struct {
	below  int64 // delete the segments below this position
	forced int64 // those below this one go for lack of room, whatever it costs
	roll   bool  // end the last segment, so that its turn can come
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
		if overCap || forced {
			p.forced = next.Start
		}
	}
	size := last.End - last.Start
	const worthFreeing = 1 << 20
	p.roll = isOld(last) ||
		cfg.MaxStoreSize > 0 && size > cfg.MaxStoreSize/4 ||
		why.diskFull && cfg.CleanFileForciblyEnable && len(segments) == 1 && size > worthFreeing
	return p
}

// mostOnFullDisk is how many bytes of a segment may be copied into the disk's reserve, to free the rest.
const mostOnFullDisk = 16 << 20

// weighed is a segment, and how much of it belongs to topics that keep their messages longer than the broker does.
type weighed struct {
	storage.Segment
	kept       int64
	sacrificed bool // those go with it
}

// weigh lists the segments that end by a position, as yet with nothing kept.
func weigh(segments []storage.Segment, below int64) (all []weighed) {
	for _, s := range segments {
		if s.End <= below {
			all = append(all, weighed{Segment: s})
		}
	}
	return all
}

// affordable picks the segments that go. Kept messages are copied out of old ones only where that frees at least as
// much as it writes. So no large topic is copied round and round, and what waits is under twice the size of what is kept.
func affordable(all []weighed, p plan, cfg *settings.Config, diskFull bool) []weighed {
	var total, gain, best int64
	for _, s := range all {
		total += s.kept
	}
	count := 0
	for i := 0; i < len(all) && all[i].End <= p.below; i++ {
		s := &all[i]
		size := s.End - s.Start
		if s.End <= p.forced {
			overHalfOfCap := cfg.MaxStoreSize > 0 && 2*total > cfg.MaxStoreSize
			noRoom := diskFull && cfg.CleanFileForciblyEnable && (s.kept > mostOnFullDisk || 2*s.kept > size)
			s.sacrificed, count = s.kept > 0 && (overHalfOfCap || noRoom), i+1
		} else if gain += size - 2*s.kept; gain >= best {
			best, count = gain, i+1
		}
	}
	return all[:count]
}
