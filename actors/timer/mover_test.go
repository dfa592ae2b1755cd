package timer

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

// bench drives a mover on a store, with time as an argument. Timers are numbered, in body and unique key.
type bench struct {
	t     require.TestingT
	disk  *faultdisk.Disk
	store *storage.Store
	mover mover
	scan  *storage.TimerScan
	topic *state.Topic
	logs  bytes.Buffer
}

// coldFS has no file in memory when it is opened, so old parts of the log are read with calls that can fail.
type (
	coldFS      struct{ disk.FS }
	coldFile    struct{ disk.File }
	coldMapping struct{ disk.Mapping }
)

func (c coldFS) Open(path string) (disk.File, error) {
	file, err := c.FS.Open(path)
	return coldFile{file}, err
}

func (c coldFile) Map(size int64) (disk.Mapping, error) {
	mapping, err := c.File.Map(size)
	return coldMapping{mapping}, err
}

func (coldMapping) Resident(int64) bool { return false }

const storeDir = "/store"

func newBench(t require.TestingT) *bench {
	b := &bench{t: t, disk: faultdisk.New(1)}
	require.NoError(t, b.disk.MakeDir(storeDir))
	b.open()
	b.makeTopic()
	return b
}

func (b *bench) open() {
	var err error
	b.store, err = storage.Open(storage.Options{FS: coldFS{b.disk}, Dir: storeDir, SegmentSize: 2 << 10, CheckpointBytes: 1 << 30})
	require.NoError(b.t, err)
	b.mover, b.scan = mover{store: b.store, log: zerolog.New(&b.logs)}, b.store.ScanTimers(state.WholeLog)
}

// reopen can remove the timer index on the way.
func (b *bench) reopen(withoutIndex bool) {
	require.NoError(b.t, b.store.Sync())
	require.NoError(b.t, b.store.Close())
	dir := filepath.Join(storeDir, "timers")
	if names, _ := b.disk.List(dir); withoutIndex {
		for _, name := range names {
			require.NoError(b.t, b.disk.Remove(filepath.Join(dir, name)))
		}
	}
	b.open()
}

func (b *bench) makeTopic() {
	b.append(state.AppendPutTopic(nil, remoting.NewTopicConfig("t", 1), false))
	b.topic = b.store.Topics.Named("t")
}

func (b *bench) append(entries []byte) {
	w := b.store.Appender()
	require.NoError(b.t, w.MakeRoom(len(entries), true))
	w.Add(entries, 1)
	batch, err := w.Write()
	require.NoError(b.t, err)
	_, err = b.store.Apply(batch)
	require.NoError(b.t, err)
}

func (b *bench) checkpoint() {
	b.append(nil)
	require.NoError(b.t, b.store.Save(b.store.Checkpoint()))
}

// schedule returns the stamped entry.
func (b *bench) schedule(id int, due int64) entry.Entry {
	key := []byte(strconv.Itoa(id))
	m := record.Message{Topic: []byte("t"), Body: key, Properties: record.Properties(nil).Add(record.PropertyUniqKey, key)}
	e := entry.AppendRecord(nil, entry.Timer, b.topic.ID, &m, nil, entry.TimerTrailer(due, key))
	b.append(e)
	return e
}

// fire calls meanwhile between deciding and appending, where a send can slip in.
func (b *bench) fire(now int64, meanwhile func()) (fired []int) {
	entries, err := b.mover.fire(b.scan, now)
	require.NoError(b.t, err)
	if meanwhile != nil {
		meanwhile()
	}
	for e := range entry.All(entries) {
		if e.Kind() == entry.Message {
			id, err := strconv.Atoi(string(e.Record().Body()))
			require.NoError(b.t, err)
			fired = append(fired, id)
		}
	}
	b.append(entries)
	return fired
}

// overwrite changes the log behind the store's back.
func (b *bench) overwrite(position int64, data []byte) {
	segments, err := b.store.Segments()
	require.NoError(b.t, err)
	start := segments[slices.IndexFunc(segments, func(s storage.Segment) bool { return s.End > position })].Start
	file, err := b.disk.Open(filepath.Join(storeDir, "commitlog", disk.PositionName(start)))
	require.NoError(b.t, err)
	require.NoError(b.t, file.WriteAt(position-start, data))
	require.NoError(b.t, file.Close())
}

func TestEachTimerFiresOnceAndInOrderWhateverTheClockDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, pending, lastID := newBench(t), map[int]int64{}, 0
		times := rapid.Int64Range(1, 40)
		schedule := func(t *rapid.T) {
			for _, due := range rapid.SliceOfN(times, 0, 8).Draw(t, "due times") {
				lastID++
				pending[lastID] = due
				b.schedule(lastID, due)
			}
		}
		fire := func(now int64, meanwhile func()) {
			before := maps.Clone(pending)
			want := slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(id int) bool { return before[id] > now })
			maps.DeleteFunc(pending, func(_ int, due int64) bool { return due <= now })
			waiting := slices.Collect(maps.Values(pending))
			got := b.fire(now, meanwhile)
			require.ElementsMatch(t, want, got)
			require.True(t, slices.IsSortedFunc(got, func(x, y int) int { return cmp.Compare(before[x], before[y]) }), "order of %v", got)
			for _, due := range waiting {
				require.LessOrEqual(t, b.scan.NextDue, due, "the alarm")
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"schedule": schedule,
			"fire":     func(t *rapid.T) { fire(times.Draw(t, "now"), func() { schedule(t) }) },
			"recall": func(t *rapid.T) {
				if len(pending) == 0 {
					t.Skip()
				}
				id := rapid.SampledFrom(slices.Sorted(maps.Keys(pending))).Draw(t, "id")
				found, err := b.store.FindTimers(b.topic.ID, pending[id], []byte(strconv.Itoa(id)))
				require.NoError(t, err)
				require.Len(t, found, 1)
				b.append(entry.AppendTimerRecalled(nil, b.topic.ID, found[0]))
				delete(pending, id)
			},
			"expire": func(t *rapid.T) {
				segments, err := b.store.Segments()
				require.NoError(t, err)
				below := rapid.SampledFrom(segments).Draw(t, "first segment kept").Start
				entries, err := b.mover.carry(b.store.ScanTimers(below))
				require.NoError(t, err)
				b.append(entries)
				require.NoError(t, b.store.Expire(below))
			},
			"recreate the topic": func(t *rapid.T) {
				if rapid.IntRange(0, 9).Draw(t, "chance") == 9 {
					b.append(state.AppendDeleteTopic(nil, b.topic.ID))
					b.makeTopic()
					clear(pending)
				}
			},
			"checkpoint": func(*rapid.T) { b.checkpoint() },
			"reopen":     func(t *rapid.T) { b.reopen(rapid.Bool().Draw(t, "without index")) },
			"":           func(t *rapid.T) { require.EqualValues(t, len(pending), b.store.Timers.View().Pending) },
		})
		fire(1000, nil)
		require.Empty(t, b.logs.String())
	})
}

func TestTimersOfOneTimeFireAsTheyWereSentAcrossBatchesAndRuns(t *testing.T) {
	b := newBench(t)
	var want, got []int
	for id := range 2*batchTimers + 10 {
		if b.schedule(id, 5); id%5000 == 0 {
			b.checkpoint()
		}
		want = append(want, id)
	}
	for range 3 {
		got = append(got, b.fire(5, nil)...)
		b.reopen(false)
	}
	require.Equal(t, want, got)
}

// voidOf is what a repair leaves in place of a sealed entry.
func voidOf(e entry.Entry) entry.Entry {
	unsealed := entry.Entry(entry.AppendRecord(nil, e.Kind(), e.TopicID(), new(e.Record().Message()), nil, e.Trailer()))
	copy(unsealed[4:], e[4:])
	unsealed.Seal(0)
	void := entry.Entry(entry.Append(nil, entry.Void, 0, make([]byte, len(e.Payload()))))
	void.Seal(unsealed.Checksum() ^ e.Checksum())
	return void
}

func TestALostTimerIsReportedAndBlocksNoOther(t *testing.T) {
	for name, harm := range map[string]func(entry.Entry) entry.Entry{
		"damaged": func(e entry.Entry) entry.Entry { e.Record().Body()[0]++; return e },
		"voided":  voidOf,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.schedule(1, 1)
			lost := b.schedule(2, 2)
			b.schedule(3, 3)
			position := lost.Record().Position()
			b.overwrite(position, harm(lost))

			require.Equal(t, []int{1, 3}, b.fire(3, nil))
			require.Contains(t, b.logs.String(), `"position":`+strconv.FormatInt(position, 10))
			require.Equal(t, name == "voided", bytes.Contains(b.logs.Bytes(), []byte("repair has removed")))
			require.Zero(t, b.store.Timers.View().Pending)
		})
	}
}

func TestTimersOfARunThatCannotBeRebuiltWaitForTheRepair(t *testing.T) {
	b := newBench(t)
	b.schedule(1, 1)
	hurt := b.schedule(2, 2)
	b.checkpoint()
	b.checkpoint()
	b.schedule(3, 3)
	b.overwrite(hurt.Record().Position(), []byte("junk"))
	b.reopen(true)

	_, err := b.mover.fire(b.scan, 3)
	require.ErrorContains(t, err, "checksum")
	require.Equal(t, []int{3}, b.fire(3, nil))
	require.Empty(t, b.fire(3, nil))

	b.overwrite(hurt.Record().Position(), hurt)
	b.reopen(true)
	require.Equal(t, []int{1, 2}, b.fire(3, nil))
}

func TestATimerThatCannotBeReadForNowFiresLater(t *testing.T) {
	b := newBench(t)
	for id := 1; id <= 3; id++ {
		b.schedule(id, int64(id))
	}
	b.reopen(false)
	for range 3 { // so that they are too old to be read through the mapping
		b.append(entry.Append(nil, entry.Void, 0, make([]byte, 22<<20)))
	}
	failed := b.disk.FailAt(2, faultdisk.On(faultdisk.Read, "commitlog"), syscall.EIO)

	require.Equal(t, []int{1, 3}, b.fire(3, nil))
	require.True(t, failed())
	require.Contains(t, b.logs.String(), "will be tried again")
	require.Empty(t, b.fire(3, nil))

	b.scan = b.store.ScanTimers(state.WholeLog)
	require.Equal(t, []int{2}, b.fire(3, nil))
	require.Zero(t, b.store.Timers.View().Pending)
}

func TestTimersMissingFromTheIndexAreWrittenOff(t *testing.T) {
	b := newBench(t)
	gone := b.schedule(1, 1)
	// A scan no longer finds it, but the table still counts it, as after a repair.
	mark := state.TimersPassed{Through: entry.TimerKey{Due: 1, Position: gone.Record().Position()}, Stretches: []state.Stretch{{End: b.store.Timers.View().End}}}
	b.append(mark.Append(nil))

	require.Empty(t, b.fire(1, nil))
	require.Contains(t, b.logs.String(), `"timers":1`)
	require.Zero(t, b.store.Timers.View().Pending)
}

func TestCountIsRightAfterARepairWhileOtherTimersWait(t *testing.T) {
	b := newBench(t)
	b.schedule(1, 100)
	lost := b.schedule(2, 200)
	b.schedule(3, 300)
	b.checkpoint()
	b.checkpoint()
	b.overwrite(lost.Record().Position()+int64(len(lost))/2, []byte("junk"))
	require.NoError(t, b.store.Close())
	_, err := storage.Repair(b.disk, storeDir, func(int64, int64) {})
	require.NoError(t, err)
	b.open()

	require.Empty(t, b.fire(1, nil))
	require.EqualValues(t, 2, b.store.Timers.View().Pending)
	again, err := b.mover.fire(b.scan, 1)
	require.NoError(t, err)
	require.Nil(t, again, "it counts only once")
	require.Equal(t, []int{1, 3}, b.fire(300, nil))
}
