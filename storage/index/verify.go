package index

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

// ParseFileName returns the positions that a run's file covers.
func ParseFileName(name string) (start, end int64, ok bool) {
	first, second, _ := strings.Cut(name, "-")
	start, startOK := disk.ParsePositionName(first)
	end, endOK := disk.ParsePositionName(second)
	return start, end, startOK && endOK
}

// VerifyFile returns the first byte of the first damaged block of a run's file, or -1. A wrong size counts as byte 0.
func VerifyFile(fs disk.FS, path string, id commitlog.ID) (damagedAt int64, err error) {
	_, end, _ := ParseFileName(filepath.Base(path))
	f, err := openFile(fs, path, id.Seed(end))
	if errors.Is(err, errDamaged) {
		return 0, nil
	}
	if err != nil {
		return -1, err
	}
	for at := 0; at < f.size; at += blockSize {
		if disk.Guard(func() error { _, err := f.View(at, 1); return err }) != nil {
			return int64(at), f.mapping.Close()
		}
	}
	return -1, f.mapping.Close()
}
