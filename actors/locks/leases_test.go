package locks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/state"
)

func TestLeaseRunsFromItsLastRenewalOrFromTheRestart(t *testing.T) {
	start, queue := time.Unix(1000, 0), state.QueueRef{TopicID: 1}
	key := lockKey{"billing", queue}
	l := resumeLeases(map[string]map[state.QueueRef]string{"billing": {queue: "a"}}, start)

	require.Nil(t, l.take(key, "b", start.Add(Lease-1)))
	require.True(t, l.take(key, "a", start.Add(Lease/2)).logged, "a renewal needs no entry")
	require.Nil(t, l.take(key, "b", start.Add(Lease)))
	require.NotNil(t, l.take(lockKey{"shipping", queue}, "b", start), "groups lock apart")

	taken := l.take(key, "b", start.Add(Lease/2+Lease))
	require.Equal(t, "b", taken.owner)
	require.False(t, taken.logged)
}

func TestExpiredLeasesAreReleasedTogether(t *testing.T) {
	start, l := time.Unix(1000, 0), leases{}
	queues := []state.QueueRef{{QueueID: 0}, {QueueID: 1}, {QueueID: 2}}
	for _, queue := range queues {
		l.take(lockKey{"billing", queue}, "a", start)
	}
	l.take(lockKey{"billing", queues[0]}, "b", start)
	l.take(lockKey{"billing", queues[2]}, "a", start.Add(time.Second))

	require.Empty(t, l.expire(start.Add(Lease-1)))
	ended := l.expire(start.Add(Lease))
	require.Len(t, ended, 1)
	require.ElementsMatch(t, queues[:2], ended[0].queues)
	require.True(t, ended[0].wanted)
	require.Len(t, l, 1)
}
