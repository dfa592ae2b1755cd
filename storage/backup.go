package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
)

// nameServerDir is where a name server in the same process keeps its KV config by default.
const nameServerDir = "namesrv"

// Backup copies a store, which may be in use, to a new or empty directory, and returns how much log that was.
// The copy holds all that was acknowledged before the call. It only reads the store, and needs no [Lock] on it.
func Backup(ctx context.Context, files disk.FS, from, to string, progress Progress) (logBytes int64, err error) {
	if err := CheckApart(from, to); err != nil {
		return 0, err
	}
	// An import may share its directory with a name server's files, but a backup would overwrite them.
	if names, _ := (disk.OS{}).List(to); slices.Contains(names, nameServerDir) && !slices.Contains(names, unfinishedFile) {
		return 0, errNotEmpty(to, nameServerDir)
	}
	// Expiry may take a file between its being listed and opened.
	const attempts = 20
	var b *backup
	for range attempts {
		if b, err = beginBackup(files, from); !errors.Is(err, errOvertaken) {
			break
		}
	}
	if err != nil {
		return 0, err
	}
	defer b.log.Close()
	err = build(to, func() error {
		if logBytes, err = b.copyLog(ctx, to, progress); err != nil {
			return err
		}
		return b.copyRest(ctx, to)
	})
	return logBytes, err
}

var errOvertaken = errors.New("its snapshots and segments do not fit together; if that lasts, stop the broker and run `apogee store verify`")

// backup holds the snapshots in memory and the segments open, so nothing that the broker deletes is missed.
type backup struct {
	files     disk.FS
	dir       string
	manifest  manifest
	snapshots map[commitlog.Mark][]byte
	newest    int64
	repaired  bool
	log       *commitlog.Log
}

// beginBackup reads the snapshots first: the log that is opened later reaches at least as far.
func beginBackup(files disk.FS, dir string) (b *backup, err error) {
	b = &backup{files: files, dir: dir, snapshots: map[commitlog.Mark][]byte{}}
	if b.manifest, err = readFinished(files, dir); err != nil {
		return nil, err
	}
	if err := checkRepairFinished(files, dir); err != nil {
		return nil, err
	}
	if b.repaired, err = holds(files, dir, damagedDir); err != nil {
		return nil, err
	}
	if err = b.readSnapshots(); err == nil {
		b.log, err = commitlog.Open(commitlog.Options{FS: files, Dir: filepath.Join(dir, logDir), ID: b.manifest.LogID, SegmentSize: 1})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the store %s: %w: %w", dir, errOvertaken, err)
	}
	if err != nil {
		return nil, err
	}
	for at := range b.snapshots {
		if at.Position < b.log.Start() {
			delete(b.snapshots, at)
		}
	}
	if len(b.log.SegmentStarts()) == 0 || len(b.snapshots) == 0 && (b.log.Start() > 0 || b.repaired) {
		return nil, errors.Join(fmt.Errorf("the store %s: %w", dir, errOvertaken), b.log.Close())
	}
	return b, nil
}

func (b *backup) readSnapshots() error {
	positions, err := listSnapshots(b.files, b.dir)
	if err != nil {
		return err
	}
	for _, position := range positions {
		path := snapshotPath(b.dir, position)
		data, err := disk.ReadFile(b.files, path)
		if err != nil {
			return err
		}
		b.newest = position
		if s, err := decodeSnapshot(data, path, b.manifest.LogID, position); err == nil {
			b.snapshots[s.at] = data
		} else if !errors.Is(err, errSnapshotChecksum) {
			return err
		}
	}
	return nil
}

func (b *backup) copyLog(ctx context.Context, to string, progress Progress) (size int64, err error) {
	start, total := b.log.Start(), b.log.End()-b.log.Start()
	err = b.log.Duplicate(disk.OS{}, filepath.Join(to, logDir), b.newest, func(batch *commitlog.Batch) error {
		end := batch.End()
		for at := range b.snapshots {
			// A slave may have dropped what its master had not committed.
			if batch.Position < at.Position && at.Position <= end.Position && at.Checksum != end.Checksum {
				return fmt.Errorf("the log of %s was rewritten during the backup; run it again", b.dir)
			}
		}
		size = end.Position - start
		progress(size, total)
		return context.Cause(ctx)
	})
	return size, err
}

func (b *backup) copyRest(ctx context.Context, to string) error {
	out := disk.OS{}
	err := out.MakeDir(filepath.Join(to, snapshotDir))
	for at, data := range b.snapshots {
		err = errors.Join(err, disk.WriteFile(out, snapshotPath(to, at.Position), data))
	}
	if b.repaired {
		err = errors.Join(err, out.MakeDir(DamagedDir(to)))
	}
	if err != nil {
		return err
	}
	// As a replica, the copy lacks what the original acknowledges from now on.
	return errors.Join(b.copySmallFiles(ctx, to), markSuspect(out, to), writeManifest(out, to, b.manifest))
}

// copySmallFiles copies the indexes, which only spares the copy from building them, and the name server's file.
func (b *backup) copySmallFiles(ctx context.Context, to string) error {
	dirs, err := listIndexDirs(b.files, b.dir)
	if err != nil {
		return err
	}
	for dir, names := range dirs {
		for _, name := range names {
			_, end, isIndex := index.ParseFileName(name)
			if wanted := isIndex && end <= b.newest || dir == nameServerDir && filepath.Ext(name) == ".json"; !wanted {
				continue
			}
			data, err := disk.ReadFile(b.files, filepath.Join(b.dir, dir, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err = errors.Join(err, context.Cause(ctx), disk.OS{}.MakeDir(filepath.Join(to, dir))); err == nil {
				err = disk.WriteFile(disk.OS{}, filepath.Join(to, dir, name), data)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// listIndexDirs lists every directory of a store, since indexes are known by their files' names.
func listIndexDirs(files disk.FS, root string) (map[string][]string, error) {
	dirs, err := files.List(root)
	if err != nil {
		return nil, err
	}
	listed := map[string][]string{}
	for _, dir := range dirs {
		if dir == "lost+found" {
			continue
		}
		listed[dir], err = files.List(filepath.Join(root, dir))
		if err != nil && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return listed, nil
}
