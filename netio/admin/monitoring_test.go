package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestSamplesOfBrokersWithDifferentClocksAddUp(t *testing.T) {
	young := []remoting.Sample{{At: 25, InPerSec: 10, LatencyP99Ms: 9}, {At: 35, InPerSec: 20, LatencyP99Ms: 1, Lag: 5}}
	old := []remoting.Sample{{At: 20, InPerSec: 1}, {At: 30, InPerSec: 2, LatencyP99Ms: 3, Lag: 1}, {At: 40, InPerSec: 3}}
	require.Equal(t, []remoting.Sample{
		{At: 20, InPerSec: 1}, {At: 30, InPerSec: 22, LatencyP99Ms: 3, Lag: 6}, {At: 40, InPerSec: 23, LatencyP99Ms: 1, Lag: 5},
	}, sumSamples([][]remoting.Sample{young, {}, old}))
}
