package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const removedSize = 20 << 20

// removed returns an open file that has lost its name, after share has had it.
func removed(t *testing.T, share func(path string)) osFile {
	path := filepath.Join(t.TempDir(), "segment")
	file, err := OS{}.Create(path)
	require.NoError(t, err)
	require.NoError(t, file.Truncate(removedSize))
	share(path)
	require.NoError(t, os.Remove(path))
	return file.(osFile)
}

func TestFileThatNobodySharesIsDiscardedInSteps(t *testing.T) {
	file := removed(t, func(string) {})
	require.EqualValues(t, removedSize, file.unsharedSize())
	var twin int // a duplicate does not count as another opener
	require.NoError(t, file.control("duplicate", func(fd int) (err error) {
		twin, err = unix.Dup(fd)
		return err
	}))
	defer unix.Close(twin)

	require.NoError(t, file.Discard())
	require.ErrorIs(t, file.Close(), os.ErrClosed)
	var left unix.Stat_t
	require.NoError(t, unix.Fstat(twin, &left))
	require.EqualValues(t, 4<<20, left.Size, "only the last step is left for closing to free")
}

func TestDiscardLeavesABackupsLinkWhole(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, removed(t, func(path string) { require.NoError(t, os.Link(path, link)) }).Discard())
	info, err := os.Stat(link)
	require.NoError(t, err)
	require.EqualValues(t, removedSize, info.Size())
}

func TestDiscardLeavesWholeWhatABackupHasOpen(t *testing.T) {
	var reader File
	require.NoError(t, removed(t, func(path string) { reader, _ = OS{ReadOnly: true}.Open(path) }).Discard())
	defer reader.Close()
	size, err := reader.Size()
	require.NoError(t, err)
	require.EqualValues(t, removedSize, size)
}
