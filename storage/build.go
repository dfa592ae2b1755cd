package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/apogee-mq/apogee/storage/disk"
)

// unfinishedFile is the first file that an import or a backup makes, and its removal is their last step.
const unfinishedFile = "unfinished"

func checkBuilt(files disk.FS, dir string) error {
	unfinished, err := holds(files, dir, unfinishedFile)
	if unfinished {
		return fmt.Errorf("%s holds an import or a backup that did not finish; run that command again", dir)
	}
	return err
}

// build has fill make a store in a directory that is new, empty or left by an unfinished build. If that fails,
// what it made is removed. If the process dies, the directory is refused as a store.
func build(dir string, fill func() error) error {
	lock, err := Lock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	files := disk.OS{}
	before, err := claim(files, dir)
	if err != nil {
		return err
	}
	if err = fill(); err != nil {
		names, listErr := files.List(dir)
		made := slices.DeleteFunc(names, func(name string) bool { return name == unfinishedFile || slices.Contains(before, name) })
		if cleanErr := errors.Join(listErr, removeTrees(dir, made...)); cleanErr != nil {
			return errors.Join(err, cleanErr)
		}
	}
	return errors.Join(err, removeDurably(files, dir, unfinishedFile))
}

// claim marks a directory as unfinished, and lists what else is in it.
func claim(files disk.FS, dir string) ([]string, error) {
	names, err := files.List(dir)
	if err != nil {
		return nil, err
	}
	if slices.Contains(names, unfinishedFile) {
		if err := removeTrees(dir, manifestFile, reserveFile, suspectFile, logDir, snapshotDir, queueDir, keyDir, timerDir, damagedDir); err != nil {
			return nil, err
		}
		return files.List(dir)
	}
	for _, name := range names {
		if name != "lost+found" && name != nameServerDir {
			return nil, errNotEmpty(dir, name)
		}
	}
	marker, err := files.Create(filepath.Join(dir, unfinishedFile))
	if err != nil {
		return nil, err
	}
	return names, errors.Join(marker.Close(), files.SyncDir(dir))
}

func errNotEmpty(dir, name string) error {
	return fmt.Errorf("%s is not empty: it holds %s; choose a new or empty directory", dir, name)
}

func removeTrees(dir string, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return errors.Join(err, disk.OS{}.SyncDir(dir))
}

// CheckApart refuses a destination that is the source or lies in it, under any name. It need not exist yet.
func CheckApart(source, destination string) error {
	from, err := os.Stat(source)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(destination)
	for ; err == nil; dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if to, err := os.Stat(dir); err == nil && os.SameFile(from, to) {
			return fmt.Errorf("%s is within %s, which is only to be read; choose a directory elsewhere", destination, source)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return err
}
