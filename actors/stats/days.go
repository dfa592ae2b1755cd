package stats

import "time"

// Totals counts messages since the broker started.
type Totals struct{ In, Out int64 }

// days remembers the totals at the last two midnights. It is advanced before anything is counted, so it needs no timer.
type days struct {
	today, yesterday Totals
	end              time.Time
}

func (d *days) advance(now time.Time, totals Totals) {
	if now.Before(d.end) {
		return
	}
	if d.yesterday = d.today; !now.Before(nextMidnight(d.end)) {
		d.yesterday = totals
	}
	d.today, d.end = totals, nextMidnight(now)
}

func nextMidnight(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, t.Location())
}
