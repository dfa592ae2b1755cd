package faultdisk_test

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func sectors(letters string) (b []byte) {
	for _, letter := range []byte(letters) {
		b = append(b, bytes.Repeat([]byte{letter}, 512)...)
	}
	return b
}

// outcomes changes a durable file of one sector, a, and lists what power losses leave of it.
func outcomes(t *testing.T, change func(*faultdisk.Disk, disk.File)) (seen []string) {
	set := map[string]bool{}
	for seed := range uint64(400) {
		d := faultdisk.New(seed)
		require.NoError(t, d.MakeDir("/d"))
		require.NoError(t, disk.WriteFile(d, "/d/f", sectors("a")))
		f, err := d.Open("/d/f")
		require.NoError(t, err)
		change(d, f)
		outcome := "missing"
		if data, err := disk.ReadFile(d.Reboot(), "/d/f"); err == nil {
			outcome = ""
			for at := 0; at < len(data); at += 512 {
				outcome += string(max(data[at], '0'))
			}
		}
		if !set[outcome] {
			set[outcome], seen = true, append(seen, outcome)
		}
		require.ErrorIs(t, f.Sync(), faultdisk.ErrPowerOff)
	}
	return seen
}

func TestUnsyncedWritesAreDroppedTornAndReordered(t *testing.T) {
	require.ElementsMatch(t, []string{"a", "a00", "ab", "ab0", "a0c", "abc"}, outcomes(t, func(_ *faultdisk.Disk, f disk.File) {
		require.NoError(t, f.WriteAt(512, sectors("bc")))
	}))
}

func TestSyncedWritesSurviveUnlessSyncsAreIgnored(t *testing.T) {
	write := func(_ *faultdisk.Disk, f disk.File) {
		require.NoError(t, f.WriteAt(0, sectors("b")))
		require.NoError(t, f.Sync())
	}
	require.Equal(t, []string{"b"}, outcomes(t, write))
	require.ElementsMatch(t, []string{"a", "b"}, outcomes(t, func(d *faultdisk.Disk, f disk.File) {
		d.IgnoreSyncs()
		write(d, f)
	}))
}

func TestSecondSyncDoesNotMakeUpForOneThatFailed(t *testing.T) {
	require.ElementsMatch(t, []string{"a", "b"}, outcomes(t, func(d *faultdisk.Disk, f disk.File) {
		require.NoError(t, f.WriteAt(0, sectors("b")))
		d.FailAt(1, faultdisk.On(faultdisk.Sync, "f"), syscall.EIO)
		require.ErrorIs(t, f.Sync(), syscall.EIO)
		require.NoError(t, f.Sync())
		data, err := disk.ReadFile(d, "/d/f")
		require.NoError(t, err)
		require.Equal(t, sectors("b"), data)
	}))
}

func TestNamesNeedTheirDirectorySynced(t *testing.T) {
	require.ElementsMatch(t, []string{"a", "missing"}, outcomes(t, func(d *faultdisk.Disk, _ disk.File) {
		require.NoError(t, d.Remove("/d/f"))
	}))
}

func TestWriteFileIsAtomicWhereverThePowerFails(t *testing.T) {
	n := 0
	require.ElementsMatch(t, []string{"a", "bc"}, outcomes(t, func(d *faultdisk.Disk, _ disk.File) {
		n++
		cut := d.FailAt(1+n%6, faultdisk.Op.Changes, faultdisk.ErrPowerOff)
		err := disk.WriteFile(d, "/d/f", sectors("bc"))
		require.Equal(t, cut(), err != nil)
	}))
}

func TestFullDiskRefusesGrowthOnly(t *testing.T) {
	require.Equal(t, []string{"b"}, outcomes(t, func(d *faultdisk.Disk, f disk.File) {
		d.SetFree(0)
		require.ErrorIs(t, f.Grow(512, 513), syscall.ENOSPC)
		require.NoError(t, f.WriteAt(0, sectors("b")))
		require.NoError(t, f.Sync())
	}))
}
