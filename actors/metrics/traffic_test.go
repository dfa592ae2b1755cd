package metrics

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/stats"
)

func TestSumOfOtherCountersGrowsOnlyByTheirTraffic(t *testing.T) {
	var n flowNames
	for i, step := range []struct {
		totals map[uint32]int64
		named  []uint32
		other  int64
	}{
		{map[uint32]int64{1: 9, 2: 8, 3: 1}, []uint32{1, 2}, 1},
		{map[uint32]int64{1: 9, 2: 8, 3: 100, 4: 50}, []uint32{1, 2}, 150},
		{map[uint32]int64{2: 8, 4: 51}, []uint32{2}, 151}, // 1 and 3 were deleted
		{map[uint32]int64{2: 8, 4: 51, 5: 1}, []uint32{2, 5}, 151},
	} {
		var flows []stats.Flow
		for id, total := range step.totals {
			flows = append(flows, stats.Flow{TopicID: id, Messages: total})
		}
		var named []uint32
		for _, flow := range n.choose(flows, 2) {
			named = append(named, flow.TopicID)
		}
		require.ElementsMatch(t, step.named, named, "step %d", i)
		require.Equal(t, step.other, n.other.Messages, "step %d", i)
	}
}
