package stats

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/state"
)

func TestWindowsForgetOldTrafficAndTotalsDoNot(t *testing.T) {
	c := newCounter(windowCount)
	for uptime := time.Duration(0); uptime < 50*time.Hour; uptime += time.Second {
		c.add(uptime, Count{Messages: 3, Bytes: 300, Calls: 1})
	}
	steady := c.figures(50 * time.Hour)
	for w, rate := range steady.Over {
		count, step := Window(w).slots()
		require.InDelta(t, 3, rate.TPS(), 1e-9)
		require.Equal(t, time.Duration(count-1)*step, rate.Span)
		require.Len(t, c.buckets[w], int(count))
	}

	later := c.figures(52 * time.Hour)
	require.Zero(t, later.Over[Hour].Count)
	require.EqualValues(t, 3*20*3600, later.Over[Day].Messages)
	require.Equal(t, Count{3 * 50 * 3600, 300 * 50 * 3600, 50 * 3600}, later.Total)
}

func TestTotalsAreNotedAtMidnightThoughNothingHappensThen(t *testing.T) {
	now, tables := time.Date(2030, 1, 1, 23, 0, 0, 0, time.UTC), state.New()
	s := New(func() *state.State { return tables }, func() time.Time { return now })
	for _, step := range []struct {
		wait                   time.Duration
		sent, yesterday, today int64
	}{{0, 1, 0, 0}, {2 * time.Hour, 10, 0, 1}, {24 * time.Hour, 100, 1, 11}, {48 * time.Hour, 1000, 111, 111}} {
		now = now.Add(step.wait)
		s.Applied(state.Changes{Topics: []state.TopicChange{{ID: 1, Messages: step.sent}}})
		require.Equal(t, []int64{step.yesterday, step.today}, []int64{s.Traffic().Yesterday.In, s.Traffic().Today.In})
	}
}

func TestNothingIsKeptForWhatIsDeleted(t *testing.T) {
	tables := state.New()
	s := New(func() *state.State { return tables }, time.Now)
	s.Applied(state.Changes{Topics: []state.TopicChange{{ID: 1, Messages: 2, Bytes: 20}}})
	require.Equal(t, []Flow{{TopicID: 1, Count: Count{2, 20, 1}}}, s.Flows())

	s.Applied(state.Changes{Topics: []state.TopicChange{{ID: 1, Redefined: true}}})
	s.Delivered("late", 1, 2, 20)
	require.Empty(t, s.Flows())
	require.EqualValues(t, 2, s.Traffic().Out.Total.Messages)
}
