package expiry

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/storage"
)

func TestWhatExpires(t *testing.T) {
	const mib = 1 << 20
	noon := time.Date(2030, 1, 10, 12, 0, 0, 0, time.Local)
	for _, c := range []struct {
		name     string
		hoursOld []int // of each 2 MiB segment's first batch; -1 if that is unknown
		change   func(*settings.Config)
		why      occasion
		want     plan
	}{
		{name: "nothing outside the hours", hoursOld: []int{100, 90, 1}},
		{name: "in the hours, what ended long enough ago", hoursOld: []int{100, 90, 71}, change: func(c *settings.Config) { c.DeleteWhen = []int{4, 12} }, want: plan{below: 2 * mib}},
		{name: "on request at any hour", hoursOld: []int{100, 90, 72, 1}, why: occasion{requested: true}, want: plan{below: 4 * mib}},
		{name: "a full disk waits for no hour", hoursOld: []int{100, 90, 1}, why: occasion{diskFull: true}, want: plan{below: 2 * mib}},
		{name: "a full disk takes nothing young", hoursOld: []int{3, 2, 1}, why: occasion{diskFull: true}},
		{name: "unless forced, one at a time", hoursOld: []int{3, 2, 1}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }, why: occasion{diskFull: true}, want: plan{below: 2 * mib, forced: 2 * mib}},
		{name: "force needs a full disk", hoursOld: []int{3, 2, 1}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }},
		{name: "force ends the only segment", hoursOld: []int{3}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }, why: occasion{diskFull: true}, want: plan{roll: true}},
		{name: "an unknown time is not old", hoursOld: []int{100, -1, 1}, why: occasion{requested: true}},
		{name: "nor does it hold up later ones", hoursOld: []int{100, -1, 80, 1}, why: occasion{requested: true}, want: plan{below: 4 * mib}},
		{name: "an old last segment is ended", hoursOld: []int{73}, want: plan{roll: true}},
		{name: "the cap at any hour and age", hoursOld: []int{6, 5, 4, 3, 2, 1}, change: func(c *settings.Config) { c.MaxStoreSize = 8 * mib }, want: plan{below: 4 * mib, forced: 4 * mib}},
	} {
		cfg := settings.Default()
		if c.change != nil {
			c.change(&cfg)
		}
		segments := make([]storage.Segment, len(c.hoursOld))
		for i, hours := range c.hoursOld {
			segments[i] = storage.Segment{Start: int64(i) * 2 * mib, End: int64(i+1) * 2 * mib}
			if hours >= 0 {
				segments[i].FirstTime = noon.Add(-time.Duration(hours) * time.Hour).UnixMilli()
			}
		}
		require.Equal(t, c.want, decide(segments, &cfg, noon, c.why), c.name)
	}
}

func TestWhichSegmentsAreWorthCopyingOutOf(t *testing.T) {
	for _, c := range []struct {
		name              string
		kept              []int64 // of each segment's 100 bytes
		plan              plan
		limit             int64
		diskFull          bool
		going, sacrificed int
	}{
		{name: "those with little kept", kept: []int64{0, 10, 50}, plan: plan{below: 300}, going: 3},
		{name: "only those that are due", kept: []int64{0, 0, 0}, plan: plan{below: 100}, going: 1},
		{name: "none that are mostly kept", kept: []int64{90, 60, 20}, plan: plan{below: 300}},
		{name: "until enough lies behind them", kept: []int64{90, 60, 20, 0, 80}, plan: plan{below: 500}, going: 4},
		{name: "the cap copies whatever it costs", kept: []int64{90, 0, 0}, plan: plan{below: 100, forced: 100}, limit: 200, going: 1},
		{name: "unless over half of it is kept", kept: []int64{10, 90, 10}, plan: plan{below: 100, forced: 100}, limit: 200, going: 1, sacrificed: 1},
		{name: "force on a full disk copies a little", kept: []int64{10, 90}, plan: plan{below: 100, forced: 100}, diskFull: true, going: 1},
		{name: "but not much", kept: []int64{90, 0}, plan: plan{below: 100, forced: 100}, diskFull: true, going: 1, sacrificed: 1},
	} {
		var all []weighed
		for i, kept := range c.kept {
			all = append(all, weighed{Start: int64(i) * 100, End: int64(i+1) * 100, kept: kept})
		}
		going := affordable(all, c.plan, &settings.Config{MaxStoreSize: c.limit, CleanFileForciblyEnable: c.diskFull}, c.diskFull)
		require.Len(t, going, c.going, c.name)
		require.Len(t, slices.DeleteFunc(going, func(s weighed) bool { return !s.sacrificed }), c.sacrificed, c.name)
	}
}
