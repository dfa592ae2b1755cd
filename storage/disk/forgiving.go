package disk

import (
	"errors"
	"syscall"
)

// Forgiving is a file system on which the pages that the disk cannot read hold zeros.
// A bad sector is then damage like any other, which checksums find and a repair overwrites.
type Forgiving struct{ FS }

// Open implements [FS].
func (f Forgiving) Open(path string) (File, error) {
	file, err := f.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return forgivingFile{file}, nil
}

type forgivingFile struct{ File }

func (f forgivingFile) ReadAt(b []byte, offset int64) (int, error) {
	const pageSize = 4096
	n, err := f.File.ReadAt(b, offset)
	if !errors.Is(err, syscall.EIO) {
		return n, err
	}
	for n = 0; n < len(b); {
		at := offset + int64(n)
		page := b[n:min(n+pageSize-int(at%pageSize), len(b))]
		read, err := f.File.ReadAt(page, at)
		if errors.Is(err, syscall.EIO) {
			clear(page)
		} else if err != nil {
			return n + read, err
		}
		n += len(page)
	}
	return n, nil
}
