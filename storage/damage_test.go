package storage_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

// image is a store's files by their paths below its root.
type image map[string][]byte

func (b *bench) image() image {
	b.t.Helper()
	files := image{}
	var walk func(string)
	walk = func(path string) {
		names, err := b.o.FS.List(filepath.Join(b.o.Dir, path))
		if err != nil {
			files[path], err = disk.ReadFile(b.o.FS, filepath.Join(b.o.Dir, path))
			require.NoError(b.t, err)
		}
		for _, name := range names {
			walk(filepath.Join(path, name))
		}
	}
	walk("")
	return files
}

func (im image) in(dir string) (paths []string) {
	for path := range im {
		if filepath.Dir(path) == dir {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// restore puts the files on a disk of their own.
func (im image) restore(t testing.TB, seed uint64) *bench {
	b := newBench(t, faultdisk.New(seed), "/store")
	for _, dir := range []string{"commitlog", "snapshot"} {
		require.NoError(t, b.o.FS.MakeDir(b.path(dir)))
	}
	for path, data := range im {
		b.put(path, data)
	}
	return b
}

func (b *bench) path(below string) string { return filepath.Join(b.o.Dir, below) }

func (b *bench) put(path string, data []byte) {
	b.t.Helper()
	require.NoError(b.t, errors.Join(b.o.FS.MakeDir(filepath.Dir(b.path(path))), disk.WriteFile(b.o.FS, b.path(path), data)))
}

func (b *bench) delete(paths ...string) {
	b.t.Helper()
	for _, path := range paths {
		require.NoError(b.t, errors.Join(b.o.FS.Remove(b.path(path)), b.o.FS.SyncDir(filepath.Dir(b.path(path)))))
	}
}

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 1 << (at % 8)
	return data
}

func (b *bench) verify() storage.Report {
	b.t.Helper()
	b.close()
	report, err := storage.Verify(b.o.FS, b.o.Dir, func(int64, int64) {})
	require.NoError(b.t, err)
	return report
}

// stop closes the store as a broker does.
func (b *bench) stop() {
	b.t.Helper()
	b.commit(nil)
	b.checkpoint()
	require.NoError(b.t, b.Appender().Shrink())
	b.close()
}

// filled is a stopped store with several segments and index runs, and what its topic A holds.
func filled(t testing.TB) (image, []string) {
	b := newBench(t, faultdisk.New(0), "/store").mustOpen()
	b.commit(putTopic(nil, "A"))
	for i := range 36 {
		b.send("A", "k"+strings.Repeat(".", 3*i), "x")
		if i%10 == 9 {
			b.checkpoint()
		}
	}
	want := b.messages("A")
	b.stop()
	im := b.image()
	require.Greater(t, len(im.in("commitlog")), 2)
	return im, want
}

func TestRealFileCutAtEveryByteOfItsLastBatchLosesOnlyThatBatch(t *testing.T) {
	b := newBench(t, disk.OS{}, t.TempDir()).mustOpen()
	b.commit(putTopic(nil, "A"))
	b.send("A", "kept")
	lastBatch := b.end()
	b.send("A", "torn", "too")
	end := b.end()
	b.close()
	path := b.path("commitlog/" + disk.PositionName(0))
	whole, err := os.ReadFile(path)
	require.NoError(t, err)

	for size := lastBatch; size < end; size++ {
		cut := slices.Clone(whole[:size])
		if size%2 == 1 { // as in a file that was allocated ahead
			cut = append(cut, make([]byte, 500)...)
		}
		require.NoError(t, os.WriteFile(path, cut, 0o600))
		require.Empty(t, b.verify().Damage, "cut at %d", size)
		b.mustOpen().send("A", "next")
		require.Equal(t, []string{"0:kept", "1:next"}, b.messages("A"), "cut at %d", size)
		b.close()
	}
}

func TestDamagedMessageIsNeverServedAndItsErrorNamesFileAndByte(t *testing.T) {
	im, want := filled(t)
	segment := im.in("commitlog")[1]
	at := bytes.Index(im[segment], []byte("k..."))
	b := im.restore(t, 0)
	b.put(segment, flipped(im[segment], at))

	got, err := b.mustOpen().read(1, 0)
	damage, ok := errors.AsType[*commitlog.DamageError](err)
	require.True(t, ok, "got %v", err)
	require.Equal(t, b.path(segment), damage.File)
	require.EqualValues(t, commitlog.HeaderSize, damage.Byte)
	require.Equal(t, want[:len(got)], got)
	require.NotEmpty(t, got)
}

func TestIndexesAreRebuiltWithTheSameOffsets(t *testing.T) {
	im, _ := filled(t)
	want, err := im.restore(t, 0).mustOpen().facts(0)
	require.NoError(t, err)
	require.Contains(t, want, "found x")
	paths := append(im.in("consumequeue"), im.in("index")...)
	require.Len(t, paths, 8)
	check := func(b *bench) {
		got, err := b.mustOpen().facts(0)
		require.NoError(t, err)
		require.Equal(t, want, got)
		for more := true; more; {
			more, err = b.SaveIndexes()
			require.NoError(t, err)
		}
		require.Equal(t, im, b.image())
	}
	b := im.restore(t, 0)
	b.delete(paths...)
	check(b)
	for _, path := range paths {
		for at := 0; at < len(im[path]); at += 7 {
			for _, spoilt := range [][]byte{im[path][:at], flipped(im[path], at)} {
				b.close()
				b.put(path, spoilt)
				require.Len(t, b.verify().Damage, 1)
				check(b)
			}
		}
	}
}

func TestDamagedSnapshotsArePassedOver(t *testing.T) {
	im, want := filled(t)
	older, newest := im.in("snapshot")[0], im.in("snapshot")[1]
	for at := range im[newest] {
		b := im.restore(t, 0)
		b.put(newest, flipped(im[newest], at))
		if at%2 == 0 {
			b.put(older, im[older][:at%len(im[older])])
		}
		require.Equal(t, want, b.mustOpen().messages("A"))
	}
}

func TestStoresThatCannotBeReadAreRefusedUntouched(t *testing.T) {
	im, _ := filled(t)
	manifest := im["manifest.json"]
	lastDigit := bytes.Index(manifest, []byte(`","checksum`)) - 1
	otherID := slices.Clone(manifest)
	otherID[lastDigit] ^= 1
	for cause, files := range map[string]image{
		"format version 2":      {"manifest.json": []byte(`{"format":2}`), "commitlog/00000000000000000000": []byte("new")},
		"fails its checksum":    {"manifest.json": otherID, im.in("commitlog")[0]: im[im.in("commitlog")[0]]},
		"has lost its manifest": {"snapshot/00000000000000000040": nil},
		"a RocketMQ store":      {"commitlog/00000000000000000000": {0, 0, 0, 0x5b, 0xda, 0xa3, 0x20, 0xa7}, "checkpoint": nil, "lock": nil},
	} {
		b := newBench(t, disk.OS{}, t.TempDir())
		for path, data := range files {
			b.put(path, data)
		}
		before := namesUnder(t, b.o.Dir)
		im := b.image()
		require.ErrorContains(t, b.open(), cause)
		_, err := storage.Repair(b.o.FS, b.o.Dir, func(int64, int64) {})
		require.ErrorContains(t, err, cause)
		require.Equal(t, im, b.image())
		require.Equal(t, before, namesUnder(t, b.o.Dir))
	}
}

func namesUnder(t *testing.T, dir string) (names []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		names = append(names, path)
		return err
	}))
	return names
}
