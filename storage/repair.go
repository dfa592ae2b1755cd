package storage

import (
	"fmt"
	"slices"

	"github.com/apogee-mq/apogee/storage/disk"
)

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
