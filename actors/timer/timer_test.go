package timer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
)

func TestListingGivesTheTimersThatFireNext(t *testing.T) {
	b := newBench(t)
	b.schedule(1, 50)
	b.schedule(2, 10)
	recalled := b.schedule(3, 20)
	b.checkpoint()
	b.schedule(4, 30)
	b.schedule(5, 60)
	b.append(entry.AppendTimerRecalled(nil, b.topic.ID, entry.TimerKey{Due: 20, Position: recalled.Record().Position()}))
	b.fire(10, nil)

	next, err := upcoming(b.store, 2)
	require.NoError(t, err)
	require.Len(t, next, 2)
	require.Equal(t, []string{"4", "1"}, []string{next[0].UniqueKey, next[1].UniqueKey})
	require.EqualValues(t, 50, next[1].Due.UnixMilli())
}
