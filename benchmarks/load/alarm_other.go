//go:build !linux

package load

import (
	"context"
	"time"
)

// newAlarm returns a plain sleep: Go's timers are exact where they wait in kqueue.
func newAlarm(ctx context.Context) (func(time.Duration) error, error) {
	return func(d time.Duration) error { return sleep(ctx, d) }, nil
}
