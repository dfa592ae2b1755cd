package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

// Repair makes a stopped store whole again, and leaves one without damage untouched. Intact entries keep their
// positions, and what it overwrites is kept in [DamagedDir]. If it is interrupted, the store does not open
// until it has been run again. The caller holds the store's [Lock].
func Repair(files disk.FS, dir string, progress Progress) (Report, error) {
	i, err := inspect(files, dir, progress)
	if err == nil && len(i.Damage) > 0 {
		for _, step := range []func() error{i.begin, i.removeStaleIndexes, i.mendLog, i.removeOldSnapshots, i.end} {
			if err = step(); err != nil {
				break
			}
		}
	}
	return i.Report, errors.Join(err, i.close())
}

// DamagedDir is where a repair keeps the bytes that it replaces.
func DamagedDir(dir string) string { return filepath.Join(dir, damagedDir) }

func holds(files disk.FS, dir, name string) (bool, error) {
	names, err := files.List(dir)
	return slices.Contains(names, name), err
}

func checkRepairFinished(files disk.FS, dir string) error {
	unfinished, err := holds(files, dir, repairingFile)
	if unfinished {
		return fmt.Errorf("a repair of the store %s was interrupted; run `apogee store repair` again", dir)
	}
	return err
}

func errNotWhole(dir string) error {
	return fmt.Errorf("%s has no intact snapshot, and its log is not whole; run `apogee store repair`", dir)
}

// hasVoid tells a repaired log by itself, since a copy of one has no [DamagedDir].
func hasVoid(b *commitlog.Batch) bool {
	for e := range b.Entries() {
		if e.Kind() == entry.Void {
			return true
		}
	}
	return false
}

// repairMarker is what a repair knows of the log's end before its own writes hide it.
type repairMarker struct {
	End     int64 `json:"end"`
	EndLost bool  `json:"endLost"`
}

func (i *inspection) begin() error {
	i.known.Proven = i.marker.End
	data, err := json.Marshal(i.marker)
	if err != nil {
		return err
	}
	if err := disk.WriteFile(i.files, i.path(repairingFile), data); err != nil {
		return err
	}
	return i.files.MakeDir(i.path(damagedDir))
}

func (i *inspection) end() error { return i.remove(i.path(repairingFile)) }

func (i *inspection) remove(paths ...string) error {
	for _, path := range paths {
		if err := errors.Join(i.files.Remove(path), i.files.SyncDir(filepath.Dir(path))); err != nil {
			return err
		}
	}
	return nil
}

func (i *inspection) removeStaleIndexes() error { return i.remove(i.stale...) }

// keep names a copy by its contents too, so that no later repair replaces it with another.
func (i *inspection) keep(name string, damaged []byte) error {
	return disk.WriteFile(i.files, filepath.Join(i.path(damagedDir), fmt.Sprintf("%s.%08x", name, crc32.ChecksumIEEE(damaged))), damaged)
}

// mendLog ends with two snapshots beyond all damage, so that no start ever replays a void.
func (i *inspection) mendLog() error {
	for _, path := range i.badFiles {
		damaged, err := disk.ReadFile(i.files, path)
		if err == nil {
			err = i.keep(snapshotDir+"-"+filepath.Base(path), damaged)
		}
		if err != nil {
			return err
		}
	}
	if err := i.ensureSegment(); err != nil {
		return err
	}
	before, after, err := i.log.Mend(i.known, func(position int64, damaged []byte) error {
		return i.keep(logDir+"-"+disk.PositionName(position), damaged)
	})
	if err != nil {
		return err
	}
	for _, at := range []commitlog.Mark{before, after} {
		i.replay.seal(at)
		if err := disk.WriteFile(i.files, snapshotPath(i.dir, at.Position), i.replay.encode(i.log.ID)); err != nil {
			return err
		}
	}
	return nil
}

// ensureSegment starts a log that has lost all its files again where it ended.
func (i *inspection) ensureSegment() (err error) {
	if !i.hasNoSegment() {
		return nil
	}
	if err := disk.WriteFile(i.files, filepath.Join(i.path(logDir), disk.PositionName(i.known.Proven))); err != nil {
		return err
	}
	i.log, err = commitlog.Open(i.log.Options)
	return err
}

func (i *inspection) removeOldSnapshots() error {
	var old []string
	for _, position := range i.snapshots {
		if position < i.known.Proven {
			old = append(old, snapshotPath(i.dir, position))
		}
	}
	return i.remove(old...)
}
