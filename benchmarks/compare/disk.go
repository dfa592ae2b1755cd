//go:build linux

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// disk is what the disk does for a program that only writes and syncs.
type disk struct {
	SyncsPerSecond float64 `json:"syncsPerSecond"` // of 1 KiB each
	MiBPerSecond   float64 `json:"mibPerSecond"`   // with a sync after each MiB
}

func measureDisk(dir string, rounds int) (disk, error) {
	var small, large []float64
	for range rounds {
		syncs, smallErr := syncedWritesPerSecond(dir, 1<<10)
		mebibytes, largeErr := syncedWritesPerSecond(dir, 1<<20)
		if err := errors.Join(smallErr, largeErr); err != nil {
			return disk{}, fmt.Errorf("measuring the disk: %w", err)
		}
		small, large = append(small, syncs), append(large, mebibytes)
	}
	return disk{SyncsPerSecond: median(small), MiBPerSecond: median(large)}, nil
}

// syncedWritesPerSecond appends to an allocated file for a second, as a log does.
func syncedWritesPerSecond(dir string, size int) (float64, error) {
	const fileSize = 1 << 30
	file, err := os.CreateTemp(dir, "disk-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := errors.Join(unix.Fallocate(int(file.Fd()), 0, 0, fileSize), file.Sync()); err != nil {
		return 0, err
	}
	block := make([]byte, size)
	rand.Read(block)
	start, writes := time.Now(), 0
	for ; time.Since(start) < time.Second && writes < fileSize/size; writes++ {
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
		if err := unix.Fdatasync(int(file.Fd())); err != nil {
			return 0, err
		}
	}
	return float64(writes) / time.Since(start).Seconds(), nil
}
