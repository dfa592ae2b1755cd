package storage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// Damage is a fault in one of a store's files.
type Damage struct {
	File  string
	Byte  int64
	Cause string
}

// Report is what is wrong with a store, and what a repair cannot bring back.
type Report struct {
	Bytes, Messages int64 // of the log, and intact in it
	Damage          []Damage
	Gone            []Gone
	// GuessedTopics and GuessedGroups lost their settings, and get default ones.
	GuessedTopics, GuessedGroups []string
	// TablesInDoubt means that entries are lost which no snapshot covers, of whatever kind.
	TablesInDoubt bool
}

// Progress hears how many bytes of how many have been read.
type Progress func(done, total int64)

// Verify reads all of a stopped store and changes nothing. The caller holds its [Lock].
func Verify(files disk.FS, dir string, progress Progress) (Report, error) {
	i, err := inspect(files, dir, progress)
	return i.Report, errors.Join(err, i.close())
}

// inspection is one reading of a whole store, which works out all that a repair would write.
type inspection struct {
	Report
	files    disk.FS
	dir      string
	progress Progress
	log      *commitlog.Log

	known     commitlog.Known
	resumed   bool // an earlier repair was interrupted
	marker    repairMarker
	marks     map[int64]commitlog.Mark
	snapshots []int64
	badFiles  []string // snapshots that fail their checksum
	replay    *mendedReplay
	stale     []string // index files that are damaged, or cover damage
}

func inspect(files disk.FS, dir string, progress Progress) (*inspection, error) {
	i := &inspection{files: disk.Forgiving{FS: files}, dir: dir, progress: progress, marks: map[int64]commitlog.Mark{}}
	m, err := readFinished(files, dir)
	if err != nil {
		return i, err
	}
	if i.log, err = commitlog.Open(commitlog.Options{FS: i.files, Dir: i.path(logDir), ID: m.LogID, SegmentSize: 1}); err != nil {
		return i, err
	}
	for _, step := range []func() error{i.readSnapshots, i.readFollowing, i.readMarker, i.readLog, i.checkReplayStart, i.readIndexes} {
		if err := step(); err != nil {
			return i, err
		}
	}
	return i, nil
}

func (i *inspection) close() error {
	if i.log == nil {
		return nil
	}
	return i.log.Close()
}

func (i *inspection) path(name string) string { return filepath.Join(i.dir, name) }

func (i *inspection) found(file string, at int64, cause string) {
	i.Damage = append(i.Damage, Damage{file, at, cause})
}

func (i *inspection) readSnapshots() (err error) {
	if i.snapshots, err = listSnapshots(i.files, i.dir); err != nil {
		return err
	}
	base := snapshot{state: state.New()}
	for _, position := range i.snapshots {
		i.known.Proven, i.known.Bounds = position, append(i.known.Bounds, position)
		s, err := readSnapshot(i.files, i.dir, i.log.ID, position)
		switch path := snapshotPath(i.dir, position); {
		case errors.Is(err, errSnapshotChecksum):
			i.found(path, 0, "the snapshot fails its checksum")
			i.badFiles = append(i.badFiles, path)
		case err != nil:
			return err
		default:
			base, i.marks[position] = s, s.at
		}
	}
	for _, span := range base.spans {
		i.known.Bounds = append(i.known.Bounds, span.End)
	}
	slices.Sort(i.known.Bounds)
	i.replay = newMendedReplay(base, i.log.Start())
	return nil
}

// checkReplayStart finds out whether the snapshots and the log together give the tables.
func (i *inspection) checkReplayStart() error {
	repaired, err := holds(i.files, i.dir, damagedDir)
	if len(i.marks) == 0 && (repaired || i.replay.repaired || i.log.Start() > 0) {
		i.found(i.path(snapshotDir), 0, "there is no intact snapshot, and the log is not whole")
	} else if i.replay.from < i.log.Start() {
		i.found(i.path(logDir), 0, fmt.Sprintf("the file that held position %d is missing", i.replay.from))
	}
	return err
}

// readFollowing learns how far a slave has synced, which its batches' headers do not tell.
func (i *inspection) readFollowing() error {
	synced, copied, err := readSynced(i.files, i.dir)
	i.known.Proven, i.known.Copied = max(i.known.Proven, synced), copied
	return err
}

// readMarker learns where an interrupted repair found the log's end. Its own unfinished writes must not pass for a torn tail.
func (i *inspection) readMarker() error {
	path := i.path(repairingFile)
	data, err := disk.ReadFile(i.files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &i.marker)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	i.known.Proven, i.resumed = max(i.known.Proven, i.marker.End), true
	i.found(path, 0, "a repair was interrupted")
	return nil
}

func (i *inspection) readLog() error {
	start := i.log.Start()
	total := max(i.log.End(), i.known.Proven) - start
	survey, err := i.log.Salvage(i.known, func(b *commitlog.Salvaged) error {
		if mark, ok := i.marks[b.Position]; ok && b.Stored != nil && b.Stored.Previous != mark.Checksum {
			i.found(snapshotPath(i.dir, b.Position), 0, "the log does not follow from the snapshot")
		}
		i.progress(b.End().Position-start, total)
		return i.replay.add(b, i.resumed)
	})
	if err != nil {
		return err
	}
	for _, d := range survey.Damage {
		i.found(d.File, d.Byte, d.Cause)
	}
	if i.hasNoSegment() && i.known.Proven > 0 {
		i.found(i.path(logDir), 0, "every file of the log is missing")
		survey.End, survey.EndLost = i.replay.sealed, true
		survey.End.Position = i.known.Proven
		i.replay.noteLoss(0)
	}
	survey.EndLost = survey.EndLost || i.marker.EndLost
	i.marker = repairMarker{survey.End.Position, survey.EndLost}
	i.Bytes = survey.End.Position - start
	i.replay.finish(survey, &i.Report)
	return nil
}

func (i *inspection) hasNoSegment() bool { return len(i.log.SegmentStarts()) == 0 }

// readIndexes finds the files of every index by their names.
func (i *inspection) readIndexes() error {
	dirs, err := listIndexDirs(i.files, i.dir)
	if err != nil {
		return err
	}
	for dir, names := range dirs {
		for _, name := range names {
			start, end, ok := index.ParseFileName(name)
			if !ok {
				continue
			}
			path := filepath.Join(i.path(dir), name)
			at, err := index.VerifyFile(i.files, path, i.log.ID)
			if err != nil {
				return err
			}
			if at >= 0 {
				i.found(path, at, "the index is shortened or fails its checksum; the broker would rebuild it")
			}
			if at >= 0 || i.replay.lostWithin(start, end) {
				i.stale = append(i.stale, path)
			}
		}
	}
	slices.SortStableFunc(i.Damage, func(a, b Damage) int { return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Byte, b.Byte)) })
	return nil
}
