package expiry

import (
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
		{name: "unless forced, one at a time", hoursOld: []int{3, 2, 1}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }, why: occasion{diskFull: true}, want: plan{below: 2 * mib}},
		{name: "force needs a full disk", hoursOld: []int{3, 2, 1}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }},
		{name: "force ends the only segment", hoursOld: []int{3}, change: func(c *settings.Config) { c.CleanFileForciblyEnable = true }, why: occasion{diskFull: true}, want: plan{roll: true}},
		{name: "an unknown time is not old", hoursOld: []int{100, -1, 1}, why: occasion{requested: true}},
		{name: "nor does it hold up later ones", hoursOld: []int{100, -1, 80, 1}, why: occasion{requested: true}, want: plan{below: 4 * mib}},
		{name: "an old last segment is ended", hoursOld: []int{73}, want: plan{roll: true}},
		{name: "the cap at any hour and age", hoursOld: []int{6, 5, 4, 3, 2, 1}, change: func(c *settings.Config) { c.MaxStoreSize = 8 * mib }, want: plan{below: 4 * mib}},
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
