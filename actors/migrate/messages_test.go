package migrate_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/state"
)

func TestMessagesKeepOffsetsKeysAndTimes(t *testing.T) {
	s := newSource(t, "t", "idle", "%DLQ%g")
	s.expired("t/0", 70)
	s.expired("idle/1", 120)
	var want []string
	for i := range 100 {
		body := fmt.Sprint(i, strings.Repeat(".", 100))
		s.store(message("t", body, "KEYS", fmt.Sprint("key", i)))
		want = append(want, fmt.Sprintf("%d:%s", 70+i, body))
	}
	s.send("%DLQ%g", "dead")
	s.offsets("\"t@g\":{\n\t\t0:75,\n\t\t1:0\n\t},\"t@deleted\":{0:80}")
	s.put("config/messageRequestMode.json", `{"messageRequestModeMap":{"t":{"g":{"mode":"POP","popShareQueueNum":2}}}}`)
	i := s.imported()

	require.Empty(t, i.LeftOut)
	require.Equal(t, want, i.read("t"))
	require.Equal(t, []string{"0:dead"}, i.read("%DLQ%g"))
	q, idle := i.queue("t", 0), i.queue("idle", 1)
	require.Equal(t, []int64{70, 170, 120, 120}, []int64{q.Min, q.Next, idle.Min, idle.Next})
	require.EqualValues(t, 75, i.committed("g", "t"))
	require.EqualValues(t, 80, i.committed("deleted", "t"))
	require.Nil(t, i.State.Groups.Named("deleted"))
	group := i.State.Groups.Named("g")
	require.True(t, group.ConsumeEnable && group.RetryMaxTimes == 3, "%+v", group)
	topicID := i.cursor("", "t").TopicID
	mode, _ := i.Pops.Mode("g", topicID)
	require.Equal(t, state.ConsumeMode{Pop: true, Share: 2}, mode)

	found, err := i.Find(storage.Query{TopicID: topicID, Key: []byte("key9"), From: epoch + 10, To: epoch + 10, MaxMessages: 9, MaxBytes: 1 << 20})
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, "127.0.0.1:10911", found[0].StoreHost().String(), "a lookup by id dials it")
	at, err := q.OffsetAt(epoch + 10)
	require.NoError(t, err)
	require.EqualValues(t, 79, at)
}

func TestDeletedTopicsStayDeleted(t *testing.T) {
	for _, indexed := range []bool{true, false} {
		s := newSource(t, "remade", "other")
		s.send("remade", "old 0", "old 1")
		s.send("gone", "x")
		delete(s.queues, "remade/0")
		s.send("remade", "new 0")
		s.send("other", "kept")
		if !indexed {
			clear(s.queues)
		}
		i := s.imported()
		require.Equal(t, []string{"0:new 0"}, i.read("remade"))
		require.Equal(t, []string{"0:kept"}, i.read("other"))
		require.Equal(t, []string{"2 messages from before the deletion of topic remade", "1 message of a topic that was deleted or is left out: gone"}, i.LeftOut)
	}
}

func TestQueueThatNeverReachedTheDiskIsNotTakenForDeleted(t *testing.T) {
	s := newSource(t, "emptied", "unflushed", "flushed")
	s.send("emptied", "old")
	s.putNumbers("checkpoint", s.now+1, s.now+1)
	s.send("unflushed", "acknowledged")
	s.send("flushed", "x")
	delete(s.queues, "emptied/0")
	delete(s.queues, "unflushed/0")
	s.put("abort", "")
	i := s.imported()
	require.Empty(t, i.read("emptied"))
	require.Equal(t, []string{"0:acknowledged"}, i.read("unflushed"))
}

func TestAnyChangedByteCostsAtMostItsOwnRecord(t *testing.T) {
	for _, at := range []int{2, 5, 9, 13, 15, 21, 27, 35, 39, 87, 89, 94, 95} {
		s := newSource(t, "t")
		s.send("t", "before")
		s.spoil(s.store(message("t", "victim")), at)
		s.send("t", "after")
		i := s.imported()
		if got := i.read("t"); len(got) == 3 {
			require.Equal(t, []string{"0:before", "1:victim", "2:after"}, got, "byte %d", at)
		} else {
			require.Equal(t, []string{"0:before", "2:after"}, got, "byte %d", at)
			require.Contains(t, i.LeftOut, "offsets 1 to 1 of queue 0 of topic t, which have no intact message", "byte %d", at)
		}
	}
}

func TestMissingFileIsNamedAndPassedOver(t *testing.T) {
	s := newSource(t, "t")
	for range 3 {
		s.send("t", strings.Repeat(".", fileSize*2/3))
	}
	s.write()
	require.NoError(t, os.Remove(filepath.Join(s.dir, "commitlog", disk.PositionName(logStart+fileSize))))
	i := s.importAsWritten()
	require.Len(t, i.read("t"), 2)
	require.Contains(t, i.LeftOut[0], "4096 damaged or missing bytes from byte 4096 of ")
}

func TestTornEndRewindsAConsumerThatHadReadIt(t *testing.T) {
	s := newSource(t, "t")
	s.send("t", "whole", "torn")
	clear(s.log[len(s.log)-30:])
	s.queues["t/0"] = s.queues["t/0"][:20]
	s.offsets(`"t@g":{0:2}`)
	s.put("abort", "")
	i := s.imported()
	require.True(t, i.Unclean)
	require.Equal(t, []string{"0:whole"}, i.read("t"))
	require.EqualValues(t, 1, i.committed("g", "t"))
	require.Contains(t, i.LeftOut[0], "an unfinished write at byte ")
}

func TestRecordsThatRocketMQCutOffStayCutOff(t *testing.T) {
	s := newSource(t, "t")
	s.send("t", "overwritten "+strings.Repeat(".", 300), "overwritten", "disowned")
	old := s.log
	s.log, s.queues = nil, map[string][]byte{}
	s.send("t", "a", "b")
	s.log = append(s.log, old[len(s.log):]...)
	require.Equal(t, []string{"0:a", "1:b"}, s.imported().read("t"))
}

func TestBatchRecordsAreUnwrapped(t *testing.T) {
	s := newSource(t, "t")
	s.topics["t"].Attributes["queue.type"] = "BatchCQ"
	batch := message("t", "")
	batch.SysFlag, batch.Body = 0xC0, record.BatchItem{Body: []byte("b")}.Append(record.BatchItem{Body: []byte("a")}.Append(nil))
	s.store(batch)
	s.addSlot("t/0", 0, 1, 0)
	s.send("t", "c")
	clear(s.queues)
	require.Equal(t, []string{"0:a", "1:b", "2:c"}, s.imported().read("t"))
}

func TestLiteTopicsKeepTheirOffsets(t *testing.T) {
	s := newSource(t, "chats")
	s.topics["chats"].Attributes["message.type"] = "LITE"
	s.topics["chats"].Attributes["reserve.time"] = "8760"
	send := func(lite string, offset int) {
		s.store(message("chats", fmt.Sprint(lite, offset), "__LITE_TOPIC", lite, "INNER_MULTI_QUEUE_OFFSET", offset))
	}
	send("a", 5)
	send("remade", 3)
	send("expired", 0)
	send("a", 6)
	send("remade", 0)
	s.put("consumequeue/%LMQ%$chats$a/0/x", "")
	s.put("consumequeue/%LMQ%$chats$remade/0/x", "")
	s.put("config/lmqConsumerOffset.json", `{"offsetTable":{"%LMQ%$chats$a@g":{0:6},"chats@g":{0:2}}}`)
	i := s.imported()
	require.Len(t, i.read("chats"), 5)
	require.Equal(t, "8760", i.State.Topics.Named("chats").Attributes["reserve.time"])
	require.EqualValues(t, 2, i.committed("g", "chats"))
	cursor := i.cursor("g", "chats")
	var got []string
	for lite := range i.Lites.All(cursor.TopicID) {
		q := i.queue("chats", lite.QueueID)
		first, err := q.MessageAt(q.Min)
		require.NoError(t, err)
		cursor.QueueID = lite.QueueID
		got = append(got, fmt.Sprintf("%s: %d to %d, group at %d", first.Body(), q.Min, q.Next, i.Pops.At(cursor).Next))
	}
	require.ElementsMatch(t, []string{"a5: 5 to 7, group at 6", "remade0: 0 to 1, group at -1"}, got)
}

func TestStoreTimeInTheFutureDoesNotDateLaterSends(t *testing.T) {
	s := newSource(t, "t")
	s.now = math.MaxInt64 / 2
	s.send("t", "x")
	require.Less(t, s.imported().Tail().Time, s.now)
}

// FuzzImport writes over a part of a store's log or of a consume queue.
func FuzzImport(f *testing.F) {
	f.Add(false, uint16(20), []byte{0x7f})
	f.Add(true, uint16(8), binary.BigEndian.AppendUint32(nil, math.MaxInt32))
	f.Fuzz(func(t *testing.T, inQueue bool, at uint16, junk []byte) {
		s := newSource(t, "t", "%RETRY%g_t")
		s.send("t", "a", "b")
		s.store(message("rmq_sys_wheel_timer", "c", "REAL_TOPIC", "t", "REAL_QID", 1, "TIMER_OUT_MS", epoch))
		s.store(message("SCHEDULE_TOPIC_XXXX", "d", "REAL_TOPIC", "t", "REAL_QID", 1))
		s.store(message("RMQ_SYS_TRANS_HALF_TOPIC", "e", "REAL_TOPIC", "t", "PGROUP", "p"))
		s.store(message(revive, `{"t":"t","c":"g","so":0,"n":2,"pt":5,"it":9}`, "TAGS", "ck"))
		s.send("%RETRY%g_t", "a")
		s.send("t", "z")
		s.offsets(`"t@g":{0:2}`)
		target := s.log
		if inQueue {
			target = s.queues["t/0"]
		}
		copy(target[int(at)%len(target):], junk)
		s.imported().read("t")
	})
}
