package timer

import (
	"time"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// Behind is how long the most overdue timer has waited, or 0.
func Behind(store *storage.Store, now time.Time) (late time.Duration, err error) {
	err = eachPending(store, state.WholeLog, func(first index.Timer) bool {
		late = max(now.Sub(time.UnixMilli(first.Due)), 0)
		return false
	})
	return late, err
}
