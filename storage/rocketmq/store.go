// Package rocketmq reads the store of a stopped RocketMQ 4.9 or 5.x broker. It opens no file for writing.
//
// One goroutine uses a [Store]. ../FORMAT.md says which of RocketMQ's files are read, and how.
package rocketmq

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/storage/disk"
)

// Store is a RocketMQ store.
type Store struct {
	Tables
	// Unclean means that the broker did not finish its shutdown, so its tables may lag its log.
	Unclean bool
	// Unread says what else the store holds, in forms that cannot be read.
	Unread []string

	dir   string
	lock  *os.File
	log   []file
	index queueIndex
}

// file is one of a run of files that are named by where they start.
type file struct {
	path        string
	start, size int64
}

// Open reads a store's tables, and keeps its broker from starting until Close. logDirs are needed only if the
// commit log is not in the store.
func Open(dir string, logDirs ...string) (*Store, error) {
	s := &Store{dir: dir}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	s.Unclean = s.has("abort")
	if len(logDirs) == 0 {
		logDirs = []string{s.path("commitlog")}
	}
	for _, step := range []func() error{s.checkKind, s.takeLock, s.readTables, func() error { return s.listLog(logDirs) }, s.readIndex, s.checkLogFound} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
	}
	s.findUnread()
	return s, nil
}

// Close releases the store.
func (s *Store) Close() {
	s.index.closeFiles()
	if s.lock != nil {
		_ = s.lock.Close()
	}
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Store) has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

func (s *Store) checkKind() error {
	if s.has("manifest.json") {
		return fmt.Errorf("%s is already an Apogee store", s.dir)
	}
	names, err := disk.OS{}.List(s.dir)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "dledger-") }); i >= 0 {
		return fmt.Errorf("%s is a DLedger log, which cannot be imported; let consumers drain that broker instead", s.path(names[i]))
	}
	for _, name := range []string{"topics", "subscriptionGroups", "consumerOffsets", "metadata", "rdb"} {
		if name = filepath.Join("config", name); s.has(filepath.Join(name, "CURRENT")) {
			return fmt.Errorf("%s keeps topics, groups or offsets in RocksDB, which cannot be read; once the clients have stopped, "+
				"have the broker write them out with `mqadmin rocksDBConfigToJson`, stop it, and move that directory out of the store", s.path(name))
		}
	}
	if err == nil && !s.has(topicsFile) && !s.has(topicsFile+backupSuffix) {
		err = fmt.Errorf("%s is not a RocketMQ store: it has no %s; name the broker's storePathRootDir, which is ~/store by default", s.dir, topicsFile)
	}
	return err
}

// takeLock shares the byte that a running broker locks for itself.
func (s *Store) takeLock() (err error) {
	if s.lock, err = os.Open(s.path("lock")); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = unix.FcntlFlock(s.lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return fmt.Errorf("a RocketMQ broker is running on %s; stop it first", s.dir)
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w", s.lock.Name(), err)
	}
	return nil
}

func (s *Store) findUnread() {
	for _, part := range []struct{ name, meaning string }{
		{"config/users/CURRENT", "ACL users are in RocksDB; enter them again with `apogee user create`"},
		{"config/acls/CURRENT", "ACL rules are in RocksDB; enter them again with `apogee acl grant`"},
		{"kvStore/CURRENT", "pops under popConsumerKVServiceEnable are in RocksDB, so their unacked messages will not be delivered again"},
	} {
		if s.has(part.name) {
			s.Unread = append(s.Unread, filepath.Dir(part.name)+": "+part.meaning)
		}
	}
}

func listFiles(dir string) (files []file, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if start, ok := disk.ParsePositionName(e.Name()); ok && start < 1<<62 {
			path := filepath.Join(dir, e.Name())
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file{path, start, info.Size()})
		}
	}
	return files, err
}
