package storage_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

// copies encodes what must be appended again for queue 0 of topic 1 to outlive the log below a position.
func (b *bench) copies(below int64) (entries []byte) {
	q, err := b.Queue(1, 0)
	require.NoError(b.t, err)
	for slot, err := range q.Below(below) {
		require.NoError(b.t, err)
		entries, err = b.AppendKept(entries, 0, slot)
		require.NoError(b.t, err)
	}
	return entries
}

// endSegment returns where the oldest segment ends, which then is not the last.
func (b *bench) endSegment() int64 {
	require.NoError(b.t, b.Appender().Roll())
	b.commit(nil)
	segments, err := b.Segments()
	require.NoError(b.t, err)
	return segments[0].End
}

func (b *bench) expire(below int64) {
	for b.Expirable() < below {
		b.commit(nil)
		b.checkpoint()
	}
	require.NoError(b.t, b.Expire(below))
}

func TestKeptQueueReadsTheSameWhereverItsMessagesHaveMoved(t *testing.T) {
	for seed := range uint64(8) {
		random, b := rand.New(rand.NewPCG(seed, 0)), newBench(t, faultdisk.New(1), "/store").mustOpen()
		b.commit(putTopic(putTopic(nil, "kept"), "other"))
		var want []string
		next := int64(0)
		purge := func() {
			count := random.IntN(len(want)/4 + 1)
			b.commit(state.AppendTrim(nil, 1, []state.Trim{{Below: next - int64(len(want)-count)}}))
			want = want[count:]
		}
		for step := range 120 {
			stale, err := b.Queue(1, 0)
			require.NoError(t, err)
			switch random.IntN(8) {
			case 0, 1, 2:
				for range 1 + random.IntN(4) {
					b.send("kept", fmt.Sprint("k", next))
					want, next = append(want, fmt.Sprintf("%d:k%d", next, next)), next+1
				}
				b.send("other", strings.Repeat("o", 1+random.IntN(900)))
			case 3:
				purge()
			case 4:
				b.mustOpen()
			case 5: // a purge overtakes the copies, and a crash comes before their segment goes
				below := b.endSegment()
				copies := b.copies(below)
				purge()
				b.commit(copies)
				require.Empty(t, b.mustOpen().copies(below))
			default:
				below := b.endSegment()
				b.commit(b.copies(below))
				if b.expire(below); len(want) > 0 {
					oldest, err := stale.MessageAt(0)
					require.NoError(t, err)
					require.Equal(t, stale.Min, oldest.QueueOffset(), "a view from before expiry")
				}
			}
			require.True(t, slices.Equal(want, b.messages("kept")), "seed %d, step %d: %v, want %v", seed, step, b.messages("kept"), want)
			found, err := b.Find(storage.Query{TopicID: 1, Key: []byte("k"), To: math.MaxInt64, MaxMessages: 1000, MaxBytes: 1 << 20})
			require.NoError(t, err)
			require.Len(t, found, len(want), "seed %d, step %d", seed, step)
		}
	}
}

func TestKeptMessagesNeedNoIndexFile(t *testing.T) {
	b := newBench(t, faultdisk.New(1), "/store").mustOpen()
	b.commit(putTopic(nil, "kept"))
	b.send("kept", "a", "b")
	below := b.endSegment()
	b.commit(b.copies(below))
	b.expire(below)
	b.close()
	removeAll(t, b.o.FS, "/store/consumequeue")
	require.Equal(t, []string{"0:a", "1:b"}, b.mustOpen().messages("kept"))
}

func removeAll(t *testing.T, files disk.FS, dir string) {
	names, err := files.List(dir)
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.NoError(t, files.Remove(dir+"/"+name))
	}
}

func TestRepairNamesTheKeptMessageThatItRemoves(t *testing.T) {
	b := newBench(t, faultdisk.New(1), "/store").mustOpen()
	b.commit(putTopic(nil, "kept"))
	b.send("kept", "first", "damaged", "last")
	below := b.endSegment()
	b.commit(b.copies(below))
	b.expire(below)
	b.stop()
	path := "/store/commitlog/" + disk.PositionName(below)
	data, err := disk.ReadFile(b.o.FS, path)
	require.NoError(t, err)
	require.NoError(t, disk.WriteFile(b.o.FS, path, bytes.Replace(data, []byte("damaged"), []byte("garbled"), 1)))

	require.Equal(t, []storage.Gone{{Topic: "kept", First: 1, Last: 1}}, b.repair().Gone)
	require.Equal(t, []string{"0:first", "2:last"}, b.mustOpen().messages("kept"))
}
