package storage_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

var seeds = flag.Uint64("seeds", 60, "how many random histories to play")

func TestStoreKeepsWhatWasSyncedThroughPowerLossAndFaults(t *testing.T) {
	for seed := range *seeds {
		require.NoError(t, newHistory(t, seed).play(), "seed %d", seed)
	}
}

func TestThatPropertyFailsWithoutSyncs(t *testing.T) {
	const tries = 20
	failed := 0
	for seed := range uint64(tries) {
		h := newHistory(t, seed)
		if h.disk.IgnoreSyncs(); h.play() != nil {
			failed++
		}
	}
	require.Greater(t, failed, tries*3/4)
}

// history is a random life of one store.
type history struct {
	*bench
	random *rand.Rand
	disk   *faultdisk.Disk
	// models are what a recovery may find: first all that was synced, then one more batch each.
	models  []*model
	expired int64 // the furthest that expiry was asked to go
}

func newHistory(t *testing.T, seed uint64) *history {
	d := faultdisk.New(seed)
	return &history{bench: newBench(t, d, "/store"), random: rand.New(rand.NewPCG(seed, 1)), disk: d, models: []*model{newModel()}}
}

func (h *history) play() error {
	defer h.close()
	for range 12 {
		if err := h.recover(); err != nil {
			return fmt.Errorf("recovering: %w", err)
		}
		faulted := h.arm(120)
		for range 40 {
			fatal, err := h.step()
			if err != nil && !faulted() {
				return err
			}
			if err != nil && fatal {
				break
			}
		}
	}
	return h.recover()
}

// arm sets one fault somewhere ahead: any operation, or, to reach the rare ones, one of a kind.
func (h *history) arm(within int) (happened func() bool) {
	fault := []error{faultdisk.ErrPowerOff, faultdisk.ErrPowerOff, syscall.EIO, syscall.ENOSPC}[h.random.IntN(4)]
	if h.random.IntN(2) == 0 {
		return h.disk.FailAt(1+h.random.IntN(within), func(faultdisk.Op) bool { return true }, fault)
	}
	kinds := []faultdisk.Kind{faultdisk.Sync, faultdisk.Sync, faultdisk.SyncDir, faultdisk.Remove, faultdisk.Resize}
	return h.disk.FailAt(1+h.random.IntN(within/12), faultdisk.On(kinds[h.random.IntN(len(kinds))], ""), fault)
}

// recover ends the process, and perhaps the power too, until an opening succeeds.
func (h *history) recover() error {
	for {
		h.close()
		if open := h.disk.Handles(); open > 0 {
			return fmt.Errorf("%d files were left open", open)
		}
		h.disk.Intercept(nil)
		if _, err := h.disk.List("/"); err != nil || h.random.IntN(2) == 0 {
			h.disk = h.disk.Reboot()
			h.o.FS = h.disk
		}
		faulted := h.arm(50)
		err := h.open()
		if err == nil && !faulted() {
			h.disk.Intercept(nil)
			return h.settle()
		}
		if !faulted() {
			return err
		}
	}
}

// settle finds how far the log reaches. From now on the store must keep that much.
func (h *history) settle() error {
	i := slices.IndexFunc(h.models, func(m *model) bool { return m.end == h.end() })
	if i < 0 {
		return fmt.Errorf("the log ends at %d, and was synced up to %d", h.end(), h.models[0].end)
	}
	h.models = h.models[i : i+1 : i+1]
	return h.compare()
}

func (h *history) compare() error {
	probeTime := h.now - h.random.Int64N(800)
	got, err := h.facts(probeTime)
	if err != nil {
		return err
	}
	start, _ := h.Extent()
	if start > h.expired {
		return fmt.Errorf("the log starts at %d, and expired only up to %d", start, h.expired)
	}
	if want := h.models[len(h.models)-1].facts(start, probeTime); !slices.Equal(got, want) {
		return fmt.Errorf("%w:\n%.2000q\nand should hold:\n%.2000q", errDiffers, got, want)
	}
	return nil
}

var errDiffers = errors.New("the store holds")

// step does one thing. fatal tells whether its error calls for recovery, as it would in the broker.
func (h *history) step() (fatal bool, err error) {
	switch n := h.random.IntN(40); {
	case n < 2 || n < 20 && h.CheckpointDue():
		return false, h.Save(h.Checkpoint())
	case n < 3:
		return true, h.Appender().Roll()
	case n < 6:
		below := h.end() - h.random.Int64N(12<<10)
		h.expired = max(h.expired, below)
		return false, h.Expire(below)
	case n < 7:
		_, err := h.SaveIndexes()
		return false, err
	case n < 8:
		if err = h.compare(); errors.Is(err, errDiffers) {
			require.NoError(h.t, err, "no fault excuses a wrong answer")
		}
		return false, err
	}
	m := h.models[len(h.models)-1].next()
	var entries []byte
	for range h.random.IntN(4) {
		entries = h.change(entries, m)
	}
	m.end = h.end() + commitlog.HeaderSize + int64(len(entries))
	h.models = append(h.models, m)
	sync := h.random.IntN(3) > 0
	if err = h.write(entries, sync); err == nil && sync {
		h.models = []*model{m}
	}
	return true, err
}

// change appends an entry and makes the same change to the model.
func (h *history) change(entries []byte, m *model) []byte {
	pick := func(names string) string { return string(names[h.random.IntN(len(names))]) }
	name, group, queueID := pick(topicNames), pick(groupNames), h.random.Int32N(2)
	id := m.topics[name]
	switch n := h.random.IntN(60); {
	case id == 0:
		m.lastID++
		m.topics[name] = m.lastID
		return putTopic(entries, name)
	case n == 0:
		delete(m.topics, name)
		return state.AppendDeleteTopic(entries, id)
	case n == 1:
		delete(m.groups, group)
		maps.DeleteFunc(m.offsets, func(c state.Cursor, _ int64) bool { return c.Group == group })
		return state.AppendDeleteGroup(entries, group, true)
	case n < 10 && !m.groups[group]:
		m.groups[group] = true
		return state.AppendPutGroup(entries, remoting.GroupConfig{Name: group}, false)
	case n < 10:
		commit := state.Commit{Group: group, TopicID: id, QueueID: queueID, Offset: h.random.Int64N(99)}
		m.offsets[commit.Cursor] = commit.Offset
		return state.AppendOffsets(entries, []state.Commit{commit})
	}
	padding := h.random.IntN(200)
	if h.random.IntN(60) == 0 {
		padding = 5000 // more than a segment
	}
	body := fmt.Sprint(pick(keyNames), h.random.Uint32(), strings.Repeat(".", padding))
	m.stored = append(m.stored, modelMessage{
		topicID: id, queueID: queueID, body: body, time: h.now + 10, offset: int64(len(m.queue(id, queueID))), batchEnd: &m.end,
	})
	return message(entries, &state.Topic{Name: name, ReadQueues: 2, ID: id}, queueID, body)
}
