package ephemeral

import (
	"os"

	"github.com/apogee-mq/apogee/storage/disk"
)

// unsynced never waits for the disk, since nothing is to outlive the process.
type unsynced struct{ disk.FS }

func (u unsynced) Create(path string) (disk.File, error) { return withoutSync(u.FS.Create(path)) }
func (u unsynced) Open(path string) (disk.File, error)   { return withoutSync(u.FS.Open(path)) }
func (unsynced) MakeDir(dir string) error                { return os.MkdirAll(dir, 0o700) }
func (unsynced) SyncDir(string) error                    { return nil }

type unsyncedFile struct{ disk.File }

func (unsyncedFile) Sync() error { return nil }

func withoutSync(file disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}
