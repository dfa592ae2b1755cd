package state

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLiteTopicsWhoseHashesCollideStayApart(t *testing.T) {
	rows, seen := newLiteRows(), map[uint32]int{}
	var first, second []byte
	for i := 0; first == nil; i++ {
		hash := rows.hash(strconv.AppendInt(nil, int64(i), 10))
		if other, taken := seen[hash]; taken {
			first, second = []byte(strconv.Itoa(other)), []byte(strconv.Itoa(i))
		}
		seen[hash] = i
	}
	rows.insert(liteRow{id: FirstLiteQueue}, first)
	require.Nil(t, rows.named(second))
	rows.insert(liteRow{id: FirstLiteQueue + 1}, second)
	rows.remove(FirstLiteQueue)
	require.Nil(t, rows.named(first))
	require.EqualValues(t, FirstLiteQueue+1, rows.named(second).id)
}

func TestLiteQueueIDsStartAgainPastThoseInUse(t *testing.T) {
	lites := New().Lites
	p := lites.parent(1)
	p.insert(liteRow{id: FirstLiteQueue}, []byte("old"))
	p.lastQueue = math.MaxInt32
	require.EqualValues(t, FirstLiteQueue+1, lites.FreeQueue(1, 0))
}
