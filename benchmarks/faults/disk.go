//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/apogee-mq/apogee/storage/disk"
)

// syncTime stands in for the real sync, which no fault here needs. It is long enough for power cuts to find writes unsynced.
const syncTime = 3 * time.Millisecond

// note is a line of the journal: a write that is about to happen, or that a file's writes before a time are synced.
type note struct {
	Path         string
	Time         int64
	Synced       bool   `json:",omitempty"`
	Offset, Size int64  `json:",omitempty"`
	Old          []byte `json:",omitempty"` // without its final zeros
}

// volatileDisk is the real disk, and a journal from which [cutPower] can undo unsynced writes after the process is
// dead. Changes of names and sizes count as synced at once.
type volatileDisk struct {
	disk.OS
	mu      sync.Mutex
	journal *json.Encoder
	fuse    atomic.Int64
}

func newVolatileDisk(journal string) (*volatileDisk, error) {
	f, err := os.OpenFile(journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = f.WriteString("\n") // the last process may have died within a line
	}
	return &volatileDisk{journal: json.NewEncoder(f)}, err
}

func (d *volatileDisk) dieAfter(changes int) { d.fuse.Store(int64(changes)) }

func (d *volatileDisk) note(n note) error {
	if d.fuse.Add(-1) == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.journal.Encode(n)
}

func (d *volatileDisk) settle(path string) error {
	return d.note(note{Path: path, Time: time.Now().UnixNano(), Synced: true})
}

func (d *volatileDisk) Create(path string) (disk.File, error) {
	if err := d.settle(path); err != nil {
		return nil, err
	}
	f, err := d.OS.Create(path)
	return volatileFile{f, d, path}, err
}

func (d *volatileDisk) Open(path string) (disk.File, error) {
	f, err := d.OS.Open(path)
	return volatileFile{f, d, path}, err
}

func (d *volatileDisk) Rename(from, to string) error {
	return errors.Join(d.settle(from), d.settle(to), d.OS.Rename(from, to))
}

func (d *volatileDisk) SyncDir(string) error { return nil }

type volatileFile struct {
	disk.File
	disk *volatileDisk
	path string
}

func (f volatileFile) WriteAt(offset int64, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	old := make([]byte, size)
	_, _ = f.ReadAt(old, offset) // what lies beyond the end counts as zeros
	n := note{Path: f.path, Time: time.Now().UnixNano(), Offset: offset, Size: int64(size), Old: bytes.TrimRight(old, "\x00")}
	if err := f.disk.note(n); err != nil {
		return err
	}
	return f.File.WriteAt(offset, parts...)
}

func (f volatileFile) Sync() error {
	began := time.Now().UnixNano()
	time.Sleep(syncTime)
	return f.disk.note(note{Path: f.path, Time: began, Synced: true})
}

func (f volatileFile) Truncate(size int64) error {
	return errors.Join(f.disk.settle(f.path), f.File.Truncate(size))
}

// cutPower undoes, in a dead node's files, a random choice of the sectors that it had not synced. It counts the writes.
func cutPower(journal string, random *rand.Rand) (damaged int, err error) {
	text, err := os.ReadFile(journal)
	if err != nil {
		return 0, err
	}
	var notes []note
	for line := range bytes.Lines(text) {
		if n := (note{}); json.Unmarshal(line, &n) == nil { // a cut line's write never began
			notes = append(notes, n)
		}
	}
	syncedBefore, surviving := map[string]int64{}, []float64{0, 0, 0.5, 0.9}[random.IntN(4)]
	sectors := rand.New(rand.NewPCG(random.Uint64(), 0)) // their number varies, and must not shift the run's other choices
	for _, n := range slices.Backward(notes) {
		if n.Synced {
			syncedBefore[n.Path] = max(syncedBefore[n.Path], n.Time)
		} else if n.Time >= syncedBefore[n.Path] {
			if err := n.undo(func() bool { return sectors.Float64() >= surviving }); err == nil {
				damaged++
			} else if !errors.Is(err, fs.ErrNotExist) {
				return damaged, err
			}
		}
	}
	return damaged, os.Remove(journal)
}

func (n note) undo(isLost func() bool) error {
	const sector = 512
	f, err := os.OpenFile(n.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	old := append(n.Old, make([]byte, n.Size-int64(len(n.Old)))...)
	for at := n.Offset; at < n.Offset+n.Size && err == nil; {
		end := min(at-at%sector+sector, n.Offset+n.Size)
		if isLost() {
			_, err = f.WriteAt(old[at-n.Offset:end-n.Offset], at)
		}
		at = end
	}
	return errors.Join(err, f.Close())
}
