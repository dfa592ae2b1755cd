package storage_test

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/commitlog"
)

func FuzzDamagedIndexOrSnapshotChangesNoAnswer(f *testing.F) {
	im, _ := filled(f)
	want, err := im.restore(f, 0).mustOpen().facts(0)
	require.NoError(f, err)
	paths := slices.Concat(im.in("snapshot"), im.in("consumequeue"), im.in("index"), im.in("timers"))
	for i, path := range paths {
		f.Add(uint8(i), uint16(len(im[path])-8), []byte{0xff, 0xff, 0xff, 0x7f}, uint16(len(im[path])))
	}
	f.Fuzz(func(t *testing.T, file uint8, at uint16, patch []byte, size uint16) {
		path := paths[int(file)%len(paths)]
		data := append(slices.Clone(im[path]), make([]byte, size)...)[:size]
		copy(data[min(at, size):], patch)
		b := im.restore(t, 0)
		b.put(path, data)
		got, err := b.mustOpen().facts(0)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

// The checksum is made to fit, so that the tables' decoders see the bytes.
func FuzzSnapshotIsReadOrRefused(f *testing.F) {
	im, _ := filled(f)
	path := im.in("snapshot")[1]
	position, err := strconv.ParseInt(strings.TrimPrefix(path, "snapshot/"), 10, 64)
	require.NoError(f, err)
	var manifest struct {
		LogID commitlog.ID `json:"logId,string"`
	}
	require.NoError(f, json.Unmarshal(im["manifest.json"], &manifest))
	f.Add(im[path][4:])
	f.Add(im[path][4:40])
	f.Fuzz(func(t *testing.T, contents []byte) {
		b := im.restore(t, 0)
		b.put(path, append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(contents)^manifest.LogID.Seed(position)), contents...))
		if err := b.open(); err != nil {
			require.Regexp(t, "snapshot|damaged", err)
		} else {
			require.Equal(t, position, b.end())
		}
	})
}
