package load

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// newAlarm returns a sleep that is exact to microseconds and lasts as long as ctx. Go's own timers
// wait in epoll, whose timeout is in whole milliseconds; a timerfd wakes it on time.
func newAlarm(ctx context.Context) (func(time.Duration) error, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating the pacer's timer: %w", err)
	}
	timer := os.NewFile(uintptr(fd), "pacer")
	context.AfterFunc(ctx, func() { _ = timer.Close() })
	raw, err := timer.SyscallConn()
	if err != nil {
		return nil, err
	}
	var (
		when   unix.ItimerSpec
		ticks  [8]byte
		setErr error
	)
	set := func(fd uintptr) { setErr = unix.TimerfdSettime(int(fd), 0, &when, nil) }
	return func(d time.Duration) error {
		when.Value = unix.NsecToTimespec(int64(d))
		if err := raw.Control(set); err != nil {
			return err
		}
		if setErr != nil {
			return setErr
		}
		_, err := timer.Read(ticks[:])
		return err
	}, nil
}
