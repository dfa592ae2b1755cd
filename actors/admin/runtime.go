package admin

import (
	"time"

	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/storage/disk"
)

// Runtime is the state of the whole broker.
type Runtime struct {
	stats.Traffic
	Master                 bool
	Topics, Queues, Groups int
	LogStart, LogEnd       int64
	UnsyncedBytes          int64
	OldestStored           int64 // when the log's first batch was
	PendingTimers          int64
	TimersBehind           time.Duration // how long the most overdue has waited
	UndecidedTransactions  int
	Disk                   disk.Capacity
}

// Runtime costs the same however many topics there are.
func (a *Admin) Runtime() (r Runtime, err error) {
	store := a.broker.Journal.Store()
	r = Runtime{Traffic: a.broker.Stats.Traffic(), Master: !store.Follower, Groups: store.Groups.Count()}
	r.Topics, r.Queues = store.Topics.Count()
	r.LogStart, r.LogEnd = store.Extent()
	r.UnsyncedBytes = max(r.LogEnd-store.Synced(), 0)
	r.UndecidedTransactions, _ = store.Transactions.Count()
	if r.PendingTimers = store.Timers.View().Pending; r.PendingTimers > 0 {
		if r.TimersBehind, err = timer.Behind(store.Store, time.Now()); err != nil {
			return r, err
		}
	}
	segments, err := store.Segments()
	if err != nil {
		return r, err
	}
	if len(segments) > 0 {
		r.OldestStored = segments[0].FirstTime
	}
	r.Disk, err = disk.CapacityOf(a.broker.Config().StorePathRootDir)
	return r, err
}
