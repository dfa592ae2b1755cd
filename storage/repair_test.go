package storage_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

// specimen is a store's files, and where each of its messages is.
type specimen struct {
	image
	sent []sent
	end  int64 // of all that a later batch vouches for
}

type sent struct {
	topic      string
	offset     int64
	body       string
	start, end int64
}

// newSpecimen makes topics A, B and C, and sends to them in turn. Unless it is stopped, no snapshot covers its second half.
func newSpecimen(t testing.TB, batches int, stopped bool) *specimen {
	b, s := newBench(t, faultdisk.New(0), "/store").mustOpen(), &specimen{}
	b.commit(putTopic(nil, "A"))
	for i := range batches {
		if i == batches/2 {
			b.checkpoint()
			b.commit(putTopic(putTopic(nil, "B"), "C"))
		}
		var entries []byte
		for _, topic := range []*state.Topic{b.Topics.Named("A"), b.Topics.Named("B"), b.Topics.Named("C")} {
			if topic != nil {
				m := sent{topic: topic.Name, offset: b.Topics.Queue(topic.ID, 0).Next, body: fmt.Sprint("k", topic.Name, i)}
				m.start = b.end() + commitlog.HeaderSize + int64(len(entries))
				entries = message(entries, topic, 0, m.body)
				m.end = b.end() + commitlog.HeaderSize + int64(len(entries))
				s.sent = append(s.sent, m)
			}
		}
		b.commit(entries)
	}
	s.end = b.end()
	if b.commit(nil); stopped {
		b.stop()
	}
	s.image = b.image()
	return s
}

func segmentStart(path string) int64 {
	start, _ := strconv.ParseInt(strings.TrimPrefix(path, "commitlog/"), 10, 64)
	return start
}

// survivors are the messages whose bytes a store still has.
func (s *specimen) survivors(b *bench) []sent {
	now := b.image()
	return slices.DeleteFunc(slices.Clone(s.sent), func(m sent) bool {
		for _, path := range slices.Backward(s.in("commitlog")) {
			if start := segmentStart(path); start <= m.start {
				padded := append(now[path], make([]byte, len(s.image[path]))...)
				return !bytes.Equal(padded[m.start-start:m.end-start], s.image[path][m.start-start:m.end-start])
			}
		}
		return true
	})
}

func (b *bench) repair() storage.Report {
	b.t.Helper()
	b.close()
	report, err := storage.Repair(b.o.FS, b.o.Dir, func(int64, int64) {})
	require.NoError(b.t, err)
	return report
}

func (b *bench) reboot() {
	b.close()
	b.o.FS = b.o.FS.(*faultdisk.Disk).Reboot()
}

// checkRepaired requires all that a repair promises.
func (s *specimen) checkRepaired(b *bench, survivors []sent, report storage.Report, what string) {
	t := b.t
	t.Helper()
	b.reboot()
	require.Empty(t, b.verify().Damage, what)
	require.NoError(t, b.open(), what)
	for _, name := range []string{"A", "B", "C"} {
		var want []string
		for _, m := range survivors {
			if m.topic == name {
				want = append(want, fmt.Sprintf("%d:%s", m.offset, m.body))
			}
		}
		topic := b.Topics.Named(name)
		if topic == nil {
			require.Empty(t, want, what)
			require.True(t, report.TablesInDoubt, what)
			continue
		}
		next := b.Topics.Queue(topic.ID, 0).Next
		for _, m := range s.sent {
			if m.topic == name {
				require.Less(t, m.offset, next, "%s: an offset of %s would be used again", what, name)
				listed := slices.IndexFunc(report.Gone, func(g storage.Gone) bool {
					return g.Topic == name && g.QueueID == 0 && g.First <= m.offset && m.offset <= g.Last
				})
				require.Equal(t, !slices.Contains(survivors, m), listed >= 0, "%s: %v in %v", what, m, report.Gone)
			}
		}
		b.send(name, "new")
		require.Equal(t, append(want, fmt.Sprintf("%d:new", next)), b.messages(name), what)
	}
	_, err := b.facts(0)
	require.NoError(t, err, what)
	b.close()
}

func TestEveryFlippedByteIsFoundAndCostsAtMostItsOwnEntry(t *testing.T) {
	for _, stopped := range []bool{true, false} {
		s := newSpecimen(t, 4, stopped)
		segment := s.in("commitlog")[0]
		for at := range int(s.end) {
			what := fmt.Sprintf("stopped %v, byte %d", stopped, at)
			b := s.restore(t, uint64(at))
			b.put(segment, flipped(s.image[segment], at))
			survivors := s.survivors(b)

			if err := b.open(); err == nil {
				require.GreaterOrEqual(t, b.end(), s.end, "%s: damage was taken for the end", what)
			} else {
				require.ErrorAs(t, err, new(*commitlog.DamageError), what)
			}
			damage := b.verify().Damage
			require.Len(t, damage, 1, what)
			require.Equal(t, b.path(segment), damage[0].File, what)
			require.True(t, damage[0].Byte <= int64(at) && int64(at) < damage[0].Byte+130, "%s: %v", what, damage)

			report := b.repair()
			require.EqualValues(t, len(survivors), report.Messages, what)
			kept := b.image()
			require.Len(t, kept.in("damaged"), 1, what)
			copied := kept[kept.in("damaged")[0]]
			require.Equal(t, flipped(s.image[segment], at)[damage[0].Byte:][:len(copied)], copied, what)
			s.checkRepaired(b, survivors, report, what)
		}
	}
}

// spoil overwrites a few stretches, or shortens or deletes a file. It spares the end of the log, which
// cannot be told from a torn tail, and keeps the first file, whose loss cannot be told from expiry.
func (s *specimen) spoil(b *bench, random *rand.Rand, stopped bool) {
	segments := s.in("commitlog")
	for range 1 + random.IntN(3) {
		i := random.IntN(len(segments))
		data := b.image()[segments[i]]
		size := min(len(data), int(s.end-segmentStart(segments[i])))
		if size <= 0 {
			continue
		}
		at, mayCut := random.IntN(size), stopped || i < len(segments)-1
		switch n := random.IntN(6); {
		case n == 0 && mayCut:
			b.put(segments[i], data[:at])
		case n == 1 && mayCut && i > 0:
			b.delete(segments[i])
		default:
			for j := at; j < min(at+1+random.IntN(4000), size); j++ {
				data[j] = byte(random.Uint32() * uint32(n%2))
			}
			b.put(segments[i], data)
		}
	}
}

func TestRepairSavesEveryIntactMessageHoweverOftenThePowerFails(t *testing.T) {
	specimens := map[bool]*specimen{true: newSpecimen(t, 50, true), false: newSpecimen(t, 50, false)}
	for seed := range 3 * *seeds {
		random, stopped := rand.New(rand.NewPCG(seed, 2)), seed%2 == 0
		s, what := specimens[stopped], fmt.Sprint("seed ", seed)
		b := s.restore(t, seed)
		s.spoil(b, random, stopped)
		survivors := s.survivors(b)
		for attempt := 1; ; attempt++ {
			cut := b.o.FS.(*faultdisk.Disk).FailAt(1+random.IntN(60*attempt), faultdisk.Op.Changes, faultdisk.ErrPowerOff)
			report, err := storage.Repair(b.o.FS, b.o.Dir, func(int64, int64) {})
			if !cut() {
				require.NoError(t, err, what)
				s.checkRepaired(b, survivors, report, what)
				break
			}
			b.reboot()
			if _, unfinished := b.image()["repairing"]; unfinished {
				require.ErrorContains(t, b.open(), "interrupted", what)
			} else if len(b.verify().Damage) == 0 { // only the last sync failed
				s.checkRepaired(b, survivors, report, what)
				break
			}
		}
	}
}

func TestDamagedBodyCostsExactlyOneOffset(t *testing.T) {
	s := newSpecimen(t, 4, false)
	b, segment := s.restore(t, 0), s.in("commitlog")[0]
	b.put(segment, flipped(s.image[segment], bytes.Index(s.image[segment], []byte("kB3"))))
	require.Equal(t, []storage.Gone{{Topic: "B", First: 1, Last: 1}}, b.repair().Gone)
}

func TestTopicAndGroupWhoseMakingIsLostKeepTheirMessagesAndOffsets(t *testing.T) {
	b := newBench(t, faultdisk.New(0), "/store").mustOpen()
	b.commit(putTopic(putTopic(putTopic(nil, "Lost"), "Idle"), "Later"))
	b.commit(state.AppendPutGroup(nil, remoting.NewGroupConfig("readers"), false))
	b.send("Later", "later")
	b.send("Lost", "lost")
	cursor := state.Cursor{Group: "readers", TopicID: b.Topics.Named("Later").ID}
	b.commit(state.AppendOffsets(nil, []state.Commit{{Cursor: cursor, Offset: 1}}))
	b.commit(nil)
	b.close()
	segment := b.image().in("commitlog")[0]
	data := b.image()[segment]
	b.put(segment, flipped(flipped(data, bytes.Index(data, []byte("Lost"))), bytes.Index(data, []byte("readers"))))

	for range 2 { // the second time from the voids alone
		report := b.repair()
		require.Equal(t, []string{"Lost"}, report.GuessedTopics)
		require.Equal(t, []string{"readers"}, report.GuessedGroups)
		b.mustOpen()
		require.Equal(t, []string{"0:lost"}, b.messages("Lost"))
		require.Equal(t, []string{"0:later"}, b.messages("Later"))
		require.Empty(t, b.messages("Idle"))
		offset, _ := b.Offsets.At(cursor)
		require.EqualValues(t, 1, offset)
		b.close()
		b.delete(b.image().in("snapshot")...)
		require.ErrorContains(t, b.open(), "no intact snapshot")
	}
}

// copyOfARepairedStore has topic A, in which only "kept" is left, which ends at keptEnd.
func copyOfARepairedStore(t *testing.T) (copied image, keptEnd int64) {
	b := newBench(t, faultdisk.New(0), "/store").mustOpen()
	b.commit(putTopic(nil, "A"))
	b.send("A", "kept")
	keptEnd = b.end()
	b.send("A", "lost")
	b.stop()
	segment := b.image().in("commitlog")[0]
	data := b.image()[segment]
	b.put(segment, flipped(data, bytes.Index(data, []byte("lost"))))
	b.repair()
	copied = b.image()
	for _, path := range copied.in("damaged") {
		delete(copied, path)
	}
	return copied, keptEnd
}

func TestRepairedLogThatIsCutBelowItsSnapshotsStartsEmpty(t *testing.T) {
	copied, keptEnd := copyOfARepairedStore(t)
	b := copied.restore(t, 0).mustOpen()
	gapsEnd := b.Gaps.End()
	b.close()
	require.NoError(t, storage.Cut(b.o, keptEnd, gapsEnd))
	require.Zero(t, b.mustOpen().end())
}

func TestCopyOfARepairedLogWithoutSnapshotsUsesNoOffsetTwice(t *testing.T) {
	copied, _ := copyOfARepairedStore(t)
	for _, path := range copied.in("snapshot") {
		delete(copied, path)
	}
	b := copied.restore(t, 0)
	require.ErrorContains(t, b.open(), "no intact snapshot")
	require.NotEmpty(t, b.repair().Damage)
	b.mustOpen()
	require.GreaterOrEqual(t, b.Topics.Queue(b.Topics.Named("A").ID, 0).Next, int64(2))
	require.Equal(t, []string{"0:kept"}, b.messages("A"))
}

func TestRepairAfterExpiryNeedsNoSnapshot(t *testing.T) {
	im, all := filled(t)
	b := im.restore(t, 0).mustOpen()
	require.NoError(t, b.Expire(b.end()))
	want := b.messages("A")
	require.Less(t, len(want), len(all))
	b.close()
	for _, path := range im.in("snapshot") {
		b.put(path, flipped(im[path], 9))
	}
	require.ErrorContains(t, b.open(), "no intact snapshot")
	require.Equal(t, []string{"A"}, b.repair().GuessedTopics)
	require.Equal(t, want, b.mustOpen().messages("A"))
}

func TestLogThatLostEveryFileGoesOnBeyondItsOffsets(t *testing.T) {
	im, all := filled(t)
	b := im.restore(t, 0)
	b.delete(im.in("commitlog")...)
	require.ErrorAs(t, b.open(), new(*commitlog.DamageError))
	require.Contains(t, b.repair().Gone, storage.Gone{Topic: "A", Last: int64(len(all) - 1)})
	b.mustOpen().send("A", "new")
	require.Len(t, b.messages("A"), 1)
	require.Greater(t, b.Topics.Queue(1, 0).Next, int64(len(all)))
}

func TestRepairLeavesASoundStoreUntouched(t *testing.T) {
	im, all := filled(t)
	b := im.restore(t, 0)
	report := b.repair()
	require.Equal(t, storage.Report{Bytes: report.Bytes, Messages: int64(len(all))}, report)
	require.Equal(t, im, b.image())
}

func TestMessageInsideADamagedBodyIsNotTakenForOne(t *testing.T) {
	b := newBench(t, faultdisk.New(0), "/store").mustOpen()
	b.commit(putTopic(nil, "A"))
	b.send("A", "first")
	segment := b.image().in("commitlog")[0]
	outer := int(b.end()) + commitlog.HeaderSize
	b.send("A", string(b.image()[segment][:b.end()]), "last")
	b.stop()
	data := b.image()[segment]
	clear(data[outer-commitlog.HeaderSize : outer+entry.HeaderSize])
	b.put(segment, data)
	b.repair()
	require.Equal(t, []string{"0:first", "2:last"}, b.mustOpen().messages("A"))
}

// badSector fails every read that touches one byte of the log.
type badSector struct {
	disk.FS
	disk.File
	at int64
}

func (s badSector) Open(path string) (f disk.File, err error) {
	if s.File, err = s.FS.Open(path); err != nil || !strings.HasSuffix(path, "commitlog/"+disk.PositionName(0)) {
		return s.File, err
	}
	return s, nil
}

func (s badSector) ReadAt(b []byte, offset int64) (int, error) {
	if offset <= s.at && s.at < offset+int64(len(b)) {
		return 0, syscall.EIO
	}
	return s.File.ReadAt(b, offset)
}

func TestUnreadableSectorIsDamageLikeAnyOther(t *testing.T) {
	im, all := filled(t)
	b := im.restore(t, 0)
	report, err := storage.Repair(badSector{FS: b.o.FS, at: 1000}, b.o.Dir, func(int64, int64) {})
	require.NoError(t, err)
	require.Len(t, report.Gone, 1)
	require.Equal(t, all[report.Gone[0].Last+1:], b.mustOpen().messages("A"))
}
