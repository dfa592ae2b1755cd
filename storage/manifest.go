package storage

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
)

// The store's format, and the names under its root.
const (
	formatVersion = 1

	manifestFile  = "manifest.json"
	reserveFile   = "reserve"
	logDir        = "commitlog"
	queueDir      = "consumequeue"
	keyDir        = "index"
	snapshotDir   = "snapshot"
	damagedDir    = "damaged"
	repairingFile = "repairing"
)

type manifest struct {
	Format int          `json:"format"`
	LogID  commitlog.ID `json:"logId,string"`
	// Checksum guards the id, without which every other checksum would fail and the whole log pass for damage.
	Checksum uint32 `json:"checksum"`
}

func (m manifest) checksum() uint32 {
	return crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(nil, uint64(m.LogID)))
}

// Lock makes a store's directory if need be, and keeps other processes out until the result is closed.
// It locks the directory itself, so a store that is then refused stays untouched.
func Lock(dir string) (io.Closer, error) {
	if err := (disk.OS{}).MakeDir(dir); err != nil {
		return nil, fmt.Errorf("making the store: %w", err)
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the store %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("the store %s is locked by another process; stop that one, or use another store", dir)
	}
	return lock, nil
}

func readManifest(files disk.FS, dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestFile)
	data, err := disk.ReadFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		if foreign := checkUnused(files, dir); foreign != nil {
			return m, foreign
		}
	}
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if m.Format != formatVersion {
		return m, fmt.Errorf("%s says format version %d, and this Apogee reads only version %d", path, m.Format, formatVersion)
	}
	if m.Checksum != m.checksum() {
		return m, fmt.Errorf("%s is damaged: it fails its checksum; restore that file from a backup", path)
	}
	return m, nil
}

// readFinished is [readManifest] for a directory that must hold a whole store.
func readFinished(files disk.FS, dir string) (m manifest, err error) {
	if err = checkBuilt(files, dir); err == nil {
		m, err = readManifest(files, dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s holds no store", dir)
	}
	return m, err
}

// checkUnused refuses a directory that has no manifest but holds a broker's data.
func checkUnused(files disk.FS, dir string) error {
	names, err := files.List(dir)
	if err != nil {
		return err
	}
	has := func(name string) bool { return slices.Contains(names, name) }
	switch {
	case has(snapshotDir):
		return fmt.Errorf("the store %s has lost its %s; restore that file from a backup", dir, manifestFile)
	case has(logDir) || has(queueDir) || has(keyDir) || has("abort") || has("checkpoint") || has("timerwheel"):
		return fmt.Errorf("%s looks like a RocketMQ store, whose format Apogee does not use; choose another storePathRootDir, "+
			"and bring this store's contents there with `apogee import --from %[1]s`", dir)
	}
	return nil
}

// openManifest starts a new store in a directory that has none.
func openManifest(files disk.FS, dir string) (manifest, error) {
	m, err := readManifest(files, dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	m = manifest{Format: formatVersion, LogID: commitlog.ID(binary.BigEndian.Uint64(id[:]))}
	return m, writeManifest(files, dir, m)
}

func writeManifest(files disk.FS, dir string, m manifest) error {
	m.Checksum = m.checksum()
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return disk.WriteFile(files, filepath.Join(dir, manifestFile), data, []byte("\n"))
}
