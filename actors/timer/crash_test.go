package timer_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

// Each timer has a queue to itself, whose end counts its deliveries even after they have expired.
const topic = "reminders"

// notYet keeps a timer pending through a test's set-up, even if the process pauses for seconds.
// Such a test calls t.Parallel only after that, so that the time passes while others run.
const notYet = daemontest.Patience / 2

func keepNothing(c *settings.Config) { c.FileReservedTime = 0 }

func timerRequest(queue int, due time.Time) remoting.Command {
	return daemontest.SendRequest(topic, queue, strings.Repeat("x", 3000), timer.PropertyDeliverAt, strconv.FormatInt(due.UnixMilli(), 10))
}

func recallRequest(receipt *remoting.Frame) remoting.Command {
	return daemontest.Request(remoting.RecallMessage, "topic", topic, "recallHandle", string(receipt.Fields.Get(timer.ReceiptHandle)))
}

func deliveries(r *daemontest.Rig, queue int) int64 {
	fields := r.Do(daemontest.Request(remoting.GetMaxOffset, "topic", topic, "queueId", queue)).Fields.Reader()
	return fields.Int64("offset")
}

// drain waits until a timer that is due after all others has fired.
// Its delay is relative: a due time that passed on the way would make it an ordinary message.
func drain(r *daemontest.Rig, queue int, after time.Time) {
	delay := max(time.Until(after).Milliseconds(), 0) + 1
	r.Do(daemontest.SendRequest(topic, queue, "last", timer.PropertyDelayMillis, strconv.FormatInt(delay, 10)))
	r.Await("the last timer", func() bool { return deliveries(r, queue) > 0 })
}

func TestEachTimerFiresOnceAcrossPowerLosses(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			const rounds, perRound = 10, 40
			random, r := rand.New(rand.NewPCG(seed, 0)), daemontest.Start(t, seed, keepNothing)
			r.NewTopic(topic, rounds*perRound+1)
			type bounds struct{ least, most int64 }
			var want []bounds
			var last time.Time
			succeeds := func(request remoting.Command) (*remoting.Frame, bool) {
				response, err := r.Call(request)
				return response, err == nil && response.Err() == nil
			}
			for range rounds {
				r.Disk.FailAt(1+random.IntN(250), faultdisk.Op.Changes, faultdisk.ErrPowerOff)
				alive := true
				for i := 0; i < perRound && alive; i++ {
					due := time.Now().Add(time.Duration(random.IntN(1<<random.IntN(11))) * time.Millisecond)
					if due.After(last) {
						last = due
					}
					var receipt *remoting.Frame
					receipt, alive = succeeds(timerRequest(len(want), due))
					b := bounds{0, 1}
					switch {
					case !alive:
					case random.IntN(4) > 0:
						b = bounds{1, 1}
					default:
						if response, recalled := succeeds(recallRequest(receipt)); recalled {
							b = bounds{0, 0}
						} else if response != nil && (response.Code == remoting.IllegalOperation || response.Code == remoting.InvalidParameter) {
							b = bounds{1, 1}
						} else {
							alive = false
						}
					}
					want = append(want, b)
					switch chance := random.IntN(30); {
					case !alive:
					case chance < 2:
						_, alive = succeeds(daemontest.Request(remoting.DeleteExpiredCommitLog))
					case chance == 2:
						_, alive = succeeds(daemontest.Request(remoting.CrashActor, "name", "timers"))
					}
				}
				r.PowerLoss()
			}
			drain(r, len(want), last)
			for queue, b := range want {
				got := deliveries(r, queue)
				require.True(t, b.least <= got && got <= b.most, "timer %d fired %d times, not %d to %d", queue, got, b.least, b.most)
			}
		})
	}
}

func TestTimersOutliveTheirLog(t *testing.T) {
	t.Parallel()
	for _, syncFlush := range []bool{true, false} {
		t.Run(fmt.Sprint("sync flush ", syncFlush), func(t *testing.T) {
			r := daemontest.Start(t, 1, keepNothing, func(c *settings.Config) { c.SyncFlush, c.FlushInterval = syncFlush, time.Hour })
			r.NewTopic(topic, 4)
			due := time.Now().Add(notYet)
			kept, recalledBefore, recalledAfter := r.Do(timerRequest(0, due)), r.Do(timerRequest(1, due)), r.Do(timerRequest(2, due))
			r.Do(recallRequest(recalledBefore))
			for range 3 {
				r.Do(daemontest.Request(remoting.DeleteExpiredCommitLog))
			}
			original := daemontest.Request(remoting.ViewMessageByID, "offset", position(t, kept))
			require.ErrorContains(t, r.Ask(original).Err(), "expired")
			damageNewestSnapshot(t, r)
			r.PowerLoss()

			r.Do(recallRequest(recalledAfter))
			t.Parallel()
			drain(r, 3, due)
			require.Equal(t, []int64{1, 0, 0}, []int64{deliveries(r, 0), deliveries(r, 1), deliveries(r, 2)})
			require.EqualValues(t, remoting.IllegalOperation, r.Ask(recallRequest(kept)).Code)
		})
	}
}

func position(t *testing.T, receipt *remoting.Frame) int64 {
	_, position, err := record.ParseID(string(receipt.Fields.Get("msgId")))
	require.NoError(t, err)
	return position
}

func damageNewestSnapshot(t *testing.T, r *daemontest.Rig) {
	dir := filepath.Join(r.Config.StorePathRootDir, "snapshot")
	names, err := r.Disk.List(dir)
	require.NoError(t, err)
	file, err := r.Disk.Open(filepath.Join(dir, names[len(names)-1]))
	require.NoError(t, err)
	require.NoError(t, errors.Join(file.WriteAt(0, []byte("junk")), file.Sync(), file.Close()))
}

func TestAFullDiskDelaysTimersButLosesNone(t *testing.T) {
	var waiting atomic.Bool
	r := daemontest.Start(t, 1)
	r.Log = zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "have to wait") {
			waiting.Store(true)
		}
	}))
	r.Restart()
	r.NewTopic(topic, 2)
	r.Do(timerRequest(0, time.Now().Add(notYet)))
	r.Disk.SetFree(0)
	t.Parallel()

	r.Await("the report", waiting.Load)
	require.Zero(t, deliveries(r, 0))

	r.Disk.SetFree(1 << 30)
	drain(r, 1, time.Now())
	require.EqualValues(t, 1, deliveries(r, 0))
}

func TestTimersThatFillACappedLogAreKeptButNotCopiedForEver(t *testing.T) {
	t.Parallel()
	const count = 100
	r := daemontest.Start(t, 1, func(c *settings.Config) { c.MaxStoreSize = 200 << 10 })
	r.NewTopic(topic, 1)
	var receipts []*remoting.Frame
	for range count {
		receipts = append(receipts, r.Do(timerRequest(0, time.Now().Add(time.Hour))))
	}
	expire := daemontest.Request(remoting.DeleteExpiredCommitLog)

	r.Await("expiry to give up", func() bool { return strings.Contains(string(r.Ask(expire).Remark), "maxStoreSize") })

	for _, receipt := range receipts {
		r.Do(recallRequest(receipt))
	}
	r.Do(expire)
}
