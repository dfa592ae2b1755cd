package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"

	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

var errSnapshotChecksum = errors.New("it fails its checksum")

// snapshot is the tables at one place in the log, and the index runs that lead up to it.
type snapshot struct {
	at    commitlog.Mark
	spans []index.Span
	state *state.State
}

func (s snapshot) encode(id commitlog.ID) []byte {
	w := make(varint.Writer, 4)
	w.Int(s.at.Position, s.at.Time, int64(s.at.Checksum), int64(s.at.Epoch))
	w.Len(len(s.spans))
	for _, span := range s.spans {
		w.Int(span.Start, span.End, span.StartTime, span.EndTime)
	}
	s.state.Save(&w)
	binary.BigEndian.PutUint32(w, crc32.ChecksumIEEE(w[4:])^id.Seed(s.at.Position))
	return w
}

func snapshotPath(dir string, position int64) string {
	return filepath.Join(dir, snapshotDir, disk.PositionName(position))
}

func readSnapshot(files disk.FS, dir string, id commitlog.ID, position int64) (s snapshot, err error) {
	path := snapshotPath(dir, position)
	data, err := disk.ReadFile(files, path)
	if err != nil {
		return s, err
	}
	return decodeSnapshot(data, path, id, position)
}

func decodeSnapshot(data []byte, path string, id commitlog.ID, position int64) (s snapshot, err error) {
	if len(data) < 4 || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[4:])^id.Seed(position) {
		return s, fmt.Errorf("snapshot %s: %w", path, errSnapshotChecksum)
	}
	r := varint.NewReader(data[4:])
	s.at = commitlog.Mark{Position: r.Int(), Time: r.Int(), Checksum: uint32(r.Int()), Epoch: uint32(r.Int())}
	s.spans = make([]index.Span, r.Len())
	for i := range s.spans {
		s.spans[i] = index.Span{Start: r.Int(), End: r.Int(), StartTime: r.Int(), EndTime: r.Int()}
	}
	if s.state, err = state.Restore(r); err != nil {
		return s, fmt.Errorf("snapshot %s: %w", path, err)
	}
	return s, nil
}

// listSnapshots returns the snapshots' positions, oldest first.
func listSnapshots(files disk.FS, dir string) (positions []int64, err error) {
	names, err := files.List(filepath.Join(dir, snapshotDir))
	for _, name := range names {
		if position, ok := disk.ParsePositionName(name); ok {
			positions = append(positions, position)
		}
	}
	return positions, err
}

// loadSnapshot returns the newest intact snapshot, or the empty one if the log is whole. It also returns
// the position of the newest on disk, damaged or not, which the log must reach.
func (s *Store) loadSnapshot() (loaded snapshot, newest int64, err error) {
	positions, err := listSnapshots(s.files, s.o.Dir)
	if err != nil {
		return loaded, 0, err
	}
	var damage error
	for i, position := range slices.Backward(positions) {
		newest = max(newest, position)
		loaded, err = readSnapshot(s.files, s.o.Dir, s.log.ID, position)
		if !errors.Is(err, errSnapshotChecksum) {
			s.snapshots = positions[max(i-1, 0) : i+1]
			return loaded, newest, err
		}
		s.o.Logger.Warn().Err(err).Msg("passing over a damaged snapshot")
		damage = errors.Join(damage, err)
	}
	repaired, err := holds(s.files, s.o.Dir, damagedDir)
	if err != nil {
		return loaded, 0, err
	}
	if s.log.Start() > 0 || repaired {
		return loaded, 0, errors.Join(errNotWhole(s.o.Dir), damage)
	}
	return snapshot{state: state.New()}, newest, nil
}
