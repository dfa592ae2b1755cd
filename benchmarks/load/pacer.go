package load

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// sendOnSchedule sends at fixed times, however slowly the broker answers. Each message is timed from
// when it should have left, so a stall counts against every message that it held up.
func (p *producer) sendOnSchedule(ctx context.Context, quota int, first, gap time.Duration) error {
	p.sends = make([]send, quota)
	for i := range p.sends {
		p.sends[i].at = first + time.Duration(i)*gap
	}
	halves, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = p.conn.Close() })()
	halves.Go(func() error { return p.pace(ctx) })
	halves.Go(func() error {
		for p.settled < quota {
			if err := p.collect(); err != nil {
				return err
			}
		}
		return nil
	})
	return halves.Wait()
}

// pace runs beside the reader of responses, and shares with it only the times of the sends.
func (p *producer) pace(ctx context.Context) error {
	alarm, err := newAlarm(ctx)
	if err != nil {
		return err
	}
	lag := p.pacerLag.histogram()
	for next := 0; next < len(p.sends); {
		if wait := p.sends[next].at - p.now(); wait > 0 {
			if err := alarm(wait); err != nil {
				return err
			}
		}
		from := next
		for now := p.now(); next < len(p.sends) && p.sends[next].at <= now; next++ {
			lag.add(now - p.sends[next].at)
		}
		if err := p.write(from, next); err != nil {
			return err
		}
	}
	return nil
}
