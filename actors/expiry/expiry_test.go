package expiry

import (
	"errors"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func TestEachSegmentGoesBeforeTheNextIsCarried(t *testing.T) {
	files, tree := faultdisk.New(1), supervise.NewTree(zerolog.Nop())
	defer tree.Close()
	require.NoError(t, files.MakeDir("/store"))
	j, err := journal.Start(tree, journal.Options{FS: files, Dir: "/store", SegmentSize: 64 << 10, CheckpointBytes: 1 << 20})
	require.NoError(t, err)
	defer func() { require.NoError(t, j.Close()) }()
	for range 4 {
		require.NoError(t, errors.Join(j.Roll(), j.Barrier()))
	}
	segments, err := j.Store().Segments()
	require.NoError(t, err)

	var carried [][2]int64
	noRoom := errors.New("no room for the third")
	a := &Actor{Journal: j, Config: func() *settings.Config { return &settings.Config{} }, Timed: &TimedTopics{}, Carriers: []Carrier{func(below int64) error {
		start, _ := j.Store().Extent()
		if carried = append(carried, [2]int64{start, below}); len(carried) == 3 {
			return noRoom
		}
		return nil
	}}}
	require.ErrorIs(t, a.ExpireNow(), noRoom)
	require.Equal(t, [][2]int64{{0, segments[0].End}, {segments[1].Start, segments[1].End}, {segments[2].Start, segments[2].End}}, carried)
	start, _ := j.Store().Extent()
	require.Equal(t, segments[2].Start, start)
}
