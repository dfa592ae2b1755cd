package commitlog_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

var onlySegment = "/log/" + disk.PositionName(0)

func logOf(t testing.TB, segment []byte) *commitlog.Log {
	files := faultdisk.New(0)
	require.NoError(t, files.MakeDir("/log"))
	require.NoError(t, disk.WriteFile(files, onlySegment, segment))
	reserve, err := disk.OpenReserve(files, "/reserve", 0)
	require.NoError(t, err)
	l, err := commitlog.Open(commitlog.Options{FS: files, Dir: "/log", ID: 7, SegmentSize: 1 << 10, Reserve: reserve})
	require.NoError(t, err)
	return l
}

func soundSegment(t testing.TB) []byte {
	l := logOf(t, nil)
	w, err := l.Recover(commitlog.Mark{}, 0, nil)
	require.NoError(t, err)
	for size := range 5 {
		entries := entry.Append(entry.Append(nil, entry.Offsets, 0, bytes.Repeat([]byte("x"), 12*size)), entry.DeleteTopic, 1, nil)
		require.NoError(t, w.MakeRoom(len(entries), true))
		w.Add(entries, 1, func(entry.Stored) {})
		_, err := w.Write()
		require.NoError(t, err)
		require.NoError(t, w.Shrink())
	}
	segment, err := disk.ReadFile(l.FS, onlySegment)
	require.NoError(t, err)
	return segment
}

// Whatever a segment holds, only entries that were written are ever read from it, and mending makes it recoverable.
func FuzzDamagedSegment(f *testing.F) {
	sound := soundSegment(f)
	f.Add(uint16(0), []byte{}, uint16(len(sound)))
	f.Add(uint16(60), sound[:100], uint16(len(sound)))
	f.Add(uint16(130), make([]byte, 90), uint16(300))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, size uint16) {
		segment := slices.Clone(sound)
		copy(segment[int(at)%len(sound):], patch)
		segment = segment[:min(int(size), len(sound))]
		onlyWritten := func(b *commitlog.Batch) error {
			for e := range b.Entries() {
				if e.Kind() != entry.Void {
					require.Equal(t, sound[e.Position:][:len(e.Entry)], []byte(e.Entry))
				}
			}
			return nil
		}

		l := logOf(t, segment)
		if e, err := l.Entry(int64(at)); err == nil {
			require.Equal(t, sound[at:][:len(e)], []byte(e))
		}
		if _, err := l.Recover(commitlog.Mark{}, 0, onlyWritten); err != nil {
			require.ErrorAs(t, err, new(*commitlog.DamageError))
		}

		l = logOf(t, segment)
		_, end, err := l.Mend(commitlog.Known{Proven: int64(len(sound))}, func(int64, []byte) error { return nil })
		require.NoError(t, err)
		_, err = l.Recover(commitlog.Mark{}, end.Position, onlyWritten)
		require.NoError(t, err)
	})
}
