package storage

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

const (
	// followingFile says how far a follower has synced. The batches' own headers speak of the master's disk, so by them
	// a follower's torn tail would pass for damage. The file is overwritten without a sync, since any older value is true too.
	followingFile = "following"
	// suspectFile exists while the store may lack bytes that it once acknowledged.
	suspectFile = "suspect"
	// damagedFile keeps what was last cut off at damage, in case no other replica has it after all.
	damagedFile = "damaged-tail"
)

// errCut means that the log was cut short, and the store must be opened again.
var errCut = errors.New("the log's tail was cut")

func encodeSynced(position int64) []byte {
	b := binary.BigEndian.AppendUint64(nil, uint64(position))
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// readSynced reports copied as false if the log's tail was not written by a follower.
func readSynced(files disk.FS, dir string) (position int64, copied bool, err error) {
	data, err := disk.ReadFile(files, filepath.Join(dir, followingFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if len(data) >= 8 && slices.Equal(data, encodeSynced(int64(binary.BigEndian.Uint64(data)))) {
		position = int64(binary.BigEndian.Uint64(data))
	}
	return position, true, err
}

// recoverLog is [commitlog.Log.Recover], with what is different for a replica.
func (s *Store) recoverLog(from commitlog.Mark, proven int64) (*commitlog.Writer, error) {
	synced, copied, err := readSynced(s.files, s.o.Dir)
	if err != nil {
		return nil, err
	}
	s.tail.end, s.tail.history = from, s.Epochs.History()
	writer, err := s.log.Recover(from, proven, func(b *commitlog.Batch) error {
		if from.Position == 0 && hasVoid(b) {
			return errNotWhole(s.o.Dir)
		}
		if s.Wrote(b); s.o.HoldBack && b.End().Position > s.o.Committed {
			return nil
		}
		return s.replay(b)
	})
	end := s.tail.end.Position
	if damage, ok := errors.AsType[*commitlog.DamageError](err); ok && damage.Position >= end && s.log.Start() <= end && end < s.log.End() {
		if torn := copied && end >= max(synced, proven, slices.Max(s.log.SegmentStarts())); torn {
			return nil, cmp.Or(s.log.Cut(end), errCut)
		}
		if s.o.Following {
			return nil, s.cutDamage(end, damage)
		}
	}
	if err == nil && copied {
		err = s.log.Rewrite(max(synced, proven))
	}
	if err != nil {
		return nil, err
	}
	return writer, s.settleRole(end == 0 || end < synced, copied)
}

func (s *Store) cutDamage(intact int64, damage *commitlog.DamageError) error {
	const mostKept = 256 << 20
	s.o.Logger.Error().Str("file", damage.File).Int64("byte", damage.Byte).Str("cause", damage.Cause).
		Msg("the commit log is damaged; cutting it there, to copy the rest from another replica")
	kept := make([]byte, min(s.log.End()-intact, mostKept))
	for n := 0; n < len(kept); {
		read, err := s.log.ReadRaw(kept[n:], intact+int64(n))
		if err != nil {
			kept = kept[:n]
		}
		n += read
	}
	if err := errors.Join(disk.WriteFile(s.files, s.path(damagedFile), kept), markSuspect(s.files, s.o.Dir)); err != nil {
		return err
	}
	o := s.o
	o.FS = s.files
	if can, err := canCut(o, s.log, intact, s.Gaps.End()); err != nil || !can {
		return errors.Join(damage, err)
	}
	if err := cut(o, s.log, intact); err != nil {
		return err
	}
	return errCut
}

// settleRole leaves the files that say what kind of replica this is. The whole log is on disk by now.
func (s *Store) settleRole(incomplete, copied bool) error {
	names, err := s.files.List(s.o.Dir)
	if err != nil {
		return err
	}
	s.suspect.Store(slices.Contains(names, suspectFile))
	s.repaired = slices.Contains(names, damagedDir)
	if !s.o.Following {
		if copied {
			err = removeDurably(s.files, s.o.Dir, followingFile)
		}
		return errors.Join(err, s.CaughtUp())
	}
	if (incomplete || s.repaired) && !s.suspect.Swap(true) {
		if err := markSuspect(s.files, s.o.Dir); err != nil {
			return err
		}
	}
	if err := s.reserve.Spend(0, func() error {
		return disk.WriteFile(s.files, s.path(followingFile), encodeSynced(s.log.Synced()))
	}); err != nil {
		return err
	}
	s.following, err = s.files.Open(s.path(followingFile))
	return err
}

func markSuspect(files disk.FS, dir string) error {
	return disk.WriteFile(files, filepath.Join(dir, suspectFile), []byte("This replica has yet to catch up with a master.\n"))
}

func removeDurably(files disk.FS, dir string, names ...string) error {
	for _, name := range names {
		if err := files.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return files.SyncDir(dir)
}

// Suspect tells whether the store may lack bytes that it once acknowledged: it is new, was cut at damage, or was repaired.
func (s *Store) Suspect() bool { return s.suspect.Load() }

// Repaired tells whether [Repair] has taken damaged bytes out of the log.
func (s *Store) Repaired() bool { return s.repaired }

// CaughtUp ends the suspicion. All that a master had when they met must be on disk.
func (s *Store) CaughtUp() error {
	if !s.Suspect() {
		return nil
	}
	err := removeDurably(s.files, s.o.Dir, suspectFile, damagedFile)
	s.suspect.Store(err != nil)
	return err
}

// Cut drops a follower's log after a position between batches, for good. If no snapshot would be left to start
// from, it empties the store. gapsEnd is its [state.Gaps.End]. No store may be writing to the directory.
func Cut(o Options, position, gapsEnd int64) error {
	m, err := readManifest(o.FS, o.Dir)
	if err != nil {
		return err
	}
	log, err := commitlog.Open(commitlog.Options{FS: o.FS, Dir: filepath.Join(o.Dir, logDir), ID: m.LogID, SegmentSize: o.SegmentSize})
	if err != nil {
		return err
	}
	can, err := canCut(o, log, position, gapsEnd)
	if can {
		err = cut(o, log, position)
	} else if err == nil {
		err = Empty(o, uint64(m.LogID))
	}
	return errors.Join(err, log.Close())
}

func canCut(o Options, log *commitlog.Log, position, gapsEnd int64) (bool, error) {
	snapshots, err := listSnapshots(o.FS, o.Dir)
	usable := func(at int64) bool { return log.Start() <= at && at <= position }
	whole := log.Start() == 0 && gapsEnd == 0
	return err == nil && (whole || slices.ContainsFunc(snapshots, usable)), err
}

// cut first removes whatever says that the log is longer.
func cut(o Options, log *commitlog.Log, position int64) error {
	snapshots, err := listSnapshots(o.FS, o.Dir)
	if err != nil {
		return err
	}
	var beyond []string
	for _, at := range snapshots {
		if at > position {
			beyond = append(beyond, disk.PositionName(at))
		}
	}
	if err := removeDurably(o.FS, filepath.Join(o.Dir, snapshotDir), beyond...); err != nil {
		return err
	}
	synced, _, err := readSynced(o.FS, o.Dir)
	if err != nil {
		return err
	}
	if err := disk.WriteFile(o.FS, filepath.Join(o.Dir, followingFile), encodeSynced(min(synced, position))); err != nil {
		return err
	}
	return log.Cut(position)
}
