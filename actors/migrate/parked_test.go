package migrate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	wheel  = "rmq_sys_wheel_timer"
	halves = "RMQ_SYS_TRANS_HALF_TOPIC"
	revive = "rmq_sys_REVIVE_LOG_DefaultCluster"
)

func parked(in, body string, pairs ...any) record.Message {
	return message(in, body, append([]any{"REAL_TOPIC", "t", "REAL_QID", 1}, pairs...)...)
}

// timers gives the due time, less the epoch, of each pending timer by its body.
func (i imported) timers() map[string]int64 {
	due := map[string]int64{}
	for timer, err := range i.ScanTimers(state.WholeLog).Walk(state.Never) {
		require.NoError(i.t, err)
		_, err = i.ReadTimers([]index.Timer{timer.Timer}, func(e entry.Entry) {
			r := e.Record()
			require.Equal(i.t, "t/1", fmt.Sprintf("%s/%d", r.Topic(), r.QueueID()))
			require.NotContains(i.t, due, string(r.Body()))
			due[string(r.Body())] = timer.Due - epoch
		})
		require.NoError(i.t, err)
	}
	return due
}

func TestOnlyDelaysThatHaveNotFiredAreCarried(t *testing.T) {
	s := newSource(t, "t")
	for _, body := range []string{"fired", "fired since the table was saved"} {
		s.store(parked("SCHEDULE_TOPIC_XXXX", body), s.now+1)
		s.store(parked("t", body))
	}
	s.store(parked("SCHEDULE_TOPIC_XXXX", "pending"), epoch+7777)
	unindexed := parked("SCHEDULE_TOPIC_XXXX", "by its level")
	unindexed.QueueID = 2
	storedAt := s.store(unindexed).StoreTime()
	s.store(parked("SCHEDULE_TOPIC_XXXX", "orphan", "REAL_TOPIC", "gone"))
	s.put("config/delayOffset.json", `{"offsetTable":{1:1}}`)
	i := s.imported()
	require.Equal(t, map[string]int64{"pending": 7777, "by its level": storedAt + 10_000 - epoch}, i.timers())
	require.Equal(t, []string{"1 delayed message for a topic that was deleted or is left out: gone"}, i.LeftOut)
}

func TestOnlyTimersThatHaveNotFiredAreCarried(t *testing.T) {
	s := newSource(t, "t")
	s.store(parked(wheel, "fired", "TIMER_OUT_MS", epoch-1000))
	s.store(parked(wheel, "fired since the checkpoint", "TIMER_OUT_MS", epoch))
	s.store(message("t", "fired since the checkpoint", "TIMER_OUT_MS", epoch))
	s.store(parked(wheel, "pending", "TIMER_OUT_MS", epoch+5000, "TIMER_DELIVER_MS", epoch+5250))
	s.store(parked(wheel, "recalled", "TIMER_OUT_MS", epoch+6000))
	s.store(parked(wheel, "0", "TIMER_OUT_MS", epoch+6000, "TIMER_DEL_UNIQKEY", "t+recalled"))
	s.store(parked(wheel, "rolled", "TIMER_OUT_MS", epoch+9000))
	s.store(parked(wheel, "rolled", "TIMER_OUT_MS", epoch+9000, "TIMER_ROLL_TIMES", 1))
	s.store(parked(wheel, "first copy expired", "TIMER_OUT_MS", epoch+9000, "TIMER_ROLL_TIMES", 2))
	s.putNumbers("config/timercheck", epoch, 0, int64(len(s.queues[wheel+"/0"])/20))
	s.store(parked(wheel, "overdue, never taken in", "TIMER_OUT_MS", epoch-3000))
	require.Equal(t, map[string]int64{"pending": 5250, "rolled": 10_000, "first copy expired": 10_000, "overdue, never taken in": -2000}, s.imported().timers())
}

func TestOnlyUndecidedTransactionsAreCarried(t *testing.T) {
	s := newSource(t, "t", "TRANS_CHECK_MAX_TIME_TOPIC")
	half := func(body string, pairs ...any) int64 {
		return s.store(parked(halves, body, append(pairs, "PGROUP", "p", "TRAN_MSG", true)...)).QueueOffset()
	}
	half("passed by the checker")
	half("committed")
	commit := message("t", "committed")
	commit.SysFlag, commit.PreparedPosition = record.FlagCommitted, logStart
	s.store(commit)
	s.offsets(`"` + halves + `@CID_RMQ_SYS_TRANS":{0:2}`)
	half("committed", "TRANSACTION_CHECK_TIMES", 1)
	half("checked twice")
	half("checked twice", "TRANSACTION_CHECK_TIMES", 1)
	rolledBack := half("rolled back")
	half("rolled back", "TRANSACTION_CHECK_TIMES", 1)
	half("immune", "TRAN_PREPARED_QUEUE_OFFSET", 0)
	s.store(message("RMQ_SYS_TRANS_OP_HALF_TOPIC", fmt.Sprintf("%d,0,", rolledBack), "TAGS", "d"))
	half("abandoned")
	s.store(parked("TRANS_CHECK_MAX_TIME_TOPIC", "abandoned"))

	i := s.imported()
	var undecided []string
	for row := range i.State.Transactions.After(0) {
		e, err := i.Entry(row.At)
		require.NoError(t, err)
		require.Equal(t, state.GroupHash([]byte("p")), row.Group)
		undecided = append(undecided, fmt.Sprintf("%s/%d:%s", e.Record().Topic(), e.Record().QueueID(), e.Record().Body()))
	}
	require.Equal(t, []string{"t/1:checked twice"}, undecided)
	require.Equal(t, []string{"0:committed"}, i.read("t"))
	require.Equal(t, []string{"0:abandoned"}, i.read("TRANS_CHECK_MAX_TIME_TOPIC"))
}

func TestUnackedPopsAndTheirRetriesComeBack(t *testing.T) {
	for _, retries := range []string{"%RETRY%g_t", "%RETRY%g+t"} {
		s := newSource(t, "t", retries)
		s.send("t", "revived and acked", "acked", "in flight", "retry in flight", "retry waiting", "acked in a batch", "new")
		note := func(tag, topic, fields string) {
			body := fmt.Sprintf(`{"t":%q,"c":"g","q":0,"pt":%d,%s}`, topic, epoch, fields)
			s.store(parked(wheel, body, "TAGS", tag, "REAL_TOPIC", revive, "TIMER_OUT_MS", epoch+60_000))
		}
		s.store(message(revive, `{"t":"t","c":"g","so":0,"n":1,"pt":1,"it":1}`, "TAGS", "ck"))
		note("ack", "t", `"so":1,"ao":1`)
		note("ck", "t", `"so":1,"n":3,"d":[0,1,4],"it":60000`)
		note("bAck", "t", `"so":1,"aol":[5]`)
		for n, body := range []string{"revived and acked", "retry in flight", "retry waiting", "expired"} {
			retry := message(retries, body)
			retry.ReconsumeTimes = int32(n + 1)
			s.store(retry)
		}
		note("ck", retries, `"so":0,"n":2,"bm":1,"it":30000`)
		s.offsets(fmt.Sprintf(`"t@g":{0:6},"%s@g":{0:2},"%s@CID_RMQ_SYS_REVIVE_GROUP":{0:0}`, retries, revive))

		i := s.imported()
		var got []string
		for _, d := range i.Pops.Visible(i.cursor("g", "t"), 0, state.Never, 99) {
			got = append(got, fmt.Sprintf("offset %d after %d ms as retry %d", d.Offset, max(d.VisibleAt-epoch, 0), d.NextRetries()))
		}
		require.Equal(t, []string{"offset 2 after 60000 ms as retry 1", "offset 3 after 30000 ms as retry 3", "offset 4 after 0 ms as retry 3"}, got)
		require.EqualValues(t, 6, i.Pops.At(i.cursor("g", "t")).Next)
		require.Len(t, i.LeftOut, 1)
		require.Contains(t, i.LeftOut[0], "1 redelivery of a popped message that has expired")
	}
}
