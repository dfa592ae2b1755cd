package disk

import "golang.org/x/sys/unix"

func (f osFile) Grow(from, to int64) error {
	err := f.control("allocate", func(fd int) error {
		return unix.FcntlFstore(uintptr(fd), unix.F_PREALLOCATE,
			&unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: to - from})
	})
	if err != nil {
		return err
	}
	return f.Truncate(to)
}

func (f osFile) Discard() error { return f.Close() }
