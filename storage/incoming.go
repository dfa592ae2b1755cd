package storage

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

// A store is replaced by what is gathered in incomingDir. The new manifest appears there last, and commits that.
// It is renamed to movingFile once the old files are gone. After a crash, opening goes on from whichever it finds.
const (
	incomingDir = "incoming"
	movingFile  = "moving"
)

// Incoming gathers a master's segments and snapshot, to replace the store.
type Incoming struct {
	files  disk.FS
	dir    string
	log    *commitlog.Log
	writer *commitlog.Writer
}

// Incoming starts gathering this log from a position, where the batch before has the checksum.
func (s *Store) Incoming(position int64, checksum uint32) (in *Incoming, err error) {
	in = &Incoming{files: s.files, dir: s.path(incomingDir)}
	if err := clearParts(in.files, in.dir); err != nil {
		return nil, err
	}
	o := s.log.Options
	o.Dir = filepath.Join(in.dir, logDir)
	in.log, in.writer, err = commitlog.Begin(o, commitlog.Mark{Position: position, Checksum: checksum})
	return in, err
}

// Copy is [commitlog.Writer.Copy].
func (in *Incoming) Copy(data []byte) (int, error) {
	const mostUnsynced = 16 << 20 // so that no one sync keeps the master waiting
	n, err := in.writer.Copy(data, func(*commitlog.Batch) {})
	if err == nil && in.End()-in.log.Synced() >= mostUnsynced {
		err = in.log.Sync()
	}
	return n, err
}

// End is how far the copy has come.
func (in *Incoming) End() int64 { return in.log.End() }

// Finish puts the copy on disk with the snapshot that stands at its end. [Adopt] may follow.
func (in *Incoming) Finish(snapshot []byte) error {
	if err := errors.Join(in.writer.Shrink(), disk.WriteFile(in.files, snapshotPath(in.dir, in.End()), snapshot)); err != nil {
		return err
	}
	_, err := readSnapshot(in.files, in.dir, in.log.ID, in.End())
	return err
}

// Close releases the files.
func (in *Incoming) Close() error { return in.log.Close() }

// Adopt has the next [Open] replace the store with a finished [Incoming]. No store may be writing to the directory.
func Adopt(o Options, logID uint64) error {
	return writeManifest(o.FS, filepath.Join(o.Dir, incomingDir), manifest{Format: formatVersion, LogID: commitlog.ID(logID)})
}

// Empty has the next [Open] replace the store with an empty replica of a log.
func Empty(o Options, logID uint64) error {
	if err := clearParts(o.FS, filepath.Join(o.Dir, incomingDir)); err != nil {
		return err
	}
	return Adopt(o, logID)
}

// eachPart calls visit with the names in the log's and the snapshots' directory under dir.
func eachPart(files disk.FS, dir string, visit func(part string, names []string) error) error {
	for _, part := range []string{snapshotDir, logDir} {
		if err := files.MakeDir(filepath.Join(dir, part)); err != nil {
			return err
		}
		names, err := files.List(filepath.Join(dir, part))
		if err == nil {
			err = visit(part, names)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func clearParts(files disk.FS, dir string) error {
	return eachPart(files, dir, func(part string, names []string) error {
		return removeDurably(files, filepath.Join(dir, part), names...)
	})
}

// finishAdoption carries out what [Adopt] has decided, or throws away a copy that was not finished.
func finishAdoption(files disk.FS, dir string) error {
	incoming := filepath.Join(dir, incomingDir)
	names, err := files.List(incoming)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case slices.Contains(names, manifestFile):
		if err := discardOld(files, dir); err != nil {
			return err
		}
	case !slices.Contains(names, movingFile):
		return clearParts(files, incoming)
	}
	if err := eachPart(files, incoming, func(part string, names []string) error {
		for _, name := range names {
			if err := files.Rename(filepath.Join(incoming, part, name), filepath.Join(dir, part, name)); err != nil {
				return err
			}
		}
		return errors.Join(files.SyncDir(filepath.Join(dir, part)), files.SyncDir(filepath.Join(incoming, part)))
	}); err != nil {
		return err
	}
	return removeDurably(files, incoming, movingFile)
}

func discardOld(files disk.FS, dir string) error {
	incoming := filepath.Join(dir, incomingDir)
	data, err := disk.ReadFile(files, filepath.Join(incoming, manifestFile))
	if err != nil {
		return err
	}
	// What a repair set aside is kept, but no longer says anything about the log.
	if repaired, _ := holds(files, dir, damagedDir); repaired {
		if err := files.Rename(DamagedDir(dir), DamagedDir(dir)+time.Now().UTC().Format("-20060102T150405")); err != nil {
			return err
		}
	}
	if err := errors.Join(markSuspect(files, dir), clearParts(files, dir), removeDurably(files, dir, followingFile),
		disk.WriteFile(files, filepath.Join(dir, manifestFile), data)); err != nil {
		return err
	}
	if err := files.Rename(filepath.Join(incoming, manifestFile), filepath.Join(incoming, movingFile)); err != nil {
		return err
	}
	return files.SyncDir(incoming)
}
