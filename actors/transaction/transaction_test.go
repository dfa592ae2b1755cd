package transaction_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

const (
	topic            = "orders"
	commit, rollback = 8, 12
)

func neverChecked(c *settings.Config) { c.TransactionTimeout = time.Hour }

func start(t *testing.T, seed uint64, changes ...func(*settings.Config)) *daemontest.Rig {
	t.Parallel()
	r := daemontest.Start(t, seed, changes...)
	r.NewTopic(topic, 1)
	return r
}

func halfRequest(key string) remoting.Command {
	return daemontest.SendRequest(topic, 0, key+strings.Repeat(" ", 600), "TRAN_MSG", "true", "PGROUP", "shop", "UNIQ_KEY", key)
}

func positionOf(response *remoting.Frame) int64 {
	_, position, _ := record.ParseID(string(response.Fields.Get("msgId")))
	return position
}

func endRequest(position int64, key string, outcome int) remoting.Command {
	return daemontest.Request(remoting.EndTransaction, "producerGroup", "shop", "commitLogOffset", position, "msgId", key, "commitOrRollback", outcome)
}

func published(r *daemontest.Rig, topic string) (keys []string) {
	for _, message := range r.ReadQueue(topic, 0) {
		keys = append(keys, strings.TrimSpace(string(message.Body())))
	}
	return keys
}

// expireUpTo fills the log with more than maxStoreSize, and waits until a position is gone.
func expireUpTo(r *daemontest.Rig, position int64) {
	r.NewTopic("filler", 1)
	r.Await("the position to expire", func() bool {
		r.Do(daemontest.SendRequest("filler", 0, strings.Repeat("x", 40<<10)))
		r.Do(daemontest.Request(remoting.DeleteExpiredCommitLog))
		return strings.Contains(fmt.Sprint(r.Ask(daemontest.Request(remoting.ViewMessageByID, "offset", position)).Err()), "expired")
	})
}

func smallStore(c *settings.Config) { c.MaxStoreSize = 256 << 10 }

type transaction struct {
	key      string
	position int64
	outcome  int
	asked    bool // a decision has been sent
	promised bool // and acknowledged
}

// work stores and ends transactions until the power goes. It sends each decision twice at once.
func work(r *daemontest.Rig, random *rand.Rand, name string) (stored []*transaction) {
	for i := range 40 {
		tx := &transaction{key: fmt.Sprintf("%s-%d", name, i), outcome: []int{commit, commit, rollback}[random.IntN(3)]}
		response, err := r.Call(halfRequest(tx.key))
		if err != nil || response.Err() != nil {
			break
		}
		tx.position, stored = positionOf(response), append(stored, tx)
		if tx.asked = random.IntN(5) > 0; !tx.asked {
			continue
		}
		var repeat sync.WaitGroup
		repeat.Go(func() { _, _ = r.Call(endRequest(tx.position, tx.key, tx.outcome)) })
		response, err = r.Call(endRequest(tx.position, tx.key, tx.outcome))
		tx.promised = err == nil && response.Err() == nil
		repeat.Wait()
	}
	return stored
}

func TestPowerLossPublishesEachCommitOnceAndNoRollback(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := start(t, seed, neverChecked), rand.New(rand.NewPCG(seed, 0))
			var all []*transaction
			for round := range 4 {
				r.Disk.FailAt(1+random.IntN(150), faultdisk.Op.Changes, faultdisk.ErrPowerOff)
				var workers sync.WaitGroup
				var stored [4][]*transaction
				for w := range stored {
					own := rand.New(rand.NewPCG(seed, random.Uint64()))
					workers.Go(func() { stored[w] = work(r, own, fmt.Sprintf("%d-%d", round, w)) })
				}
				workers.Wait()
				r.PowerLoss()

				counts := map[string]int{}
				for _, key := range published(r, topic) {
					counts[key]++
				}
				for _, some := range stored {
					all = append(all, some...)
				}
				for _, tx := range all {
					switch {
					case !tx.asked || tx.outcome == rollback:
						require.Zero(t, counts[tx.key], "%+v", tx)
					case tx.promised:
						require.Equal(t, 1, counts[tx.key], "%+v", tx)
					}
				}
			}

			var committed []string
			for _, tx := range all {
				if tx.promised {
					require.EqualValues(t, remoting.IllegalOperation, r.Ask(endRequest(tx.position, tx.key, commit+rollback-tx.outcome)).Code, "%+v", tx)
				}
				r.Do(endRequest(tx.position, tx.key, tx.outcome))
				if tx.outcome == commit {
					committed = append(committed, tx.key)
				}
			}
			require.NotEmpty(t, committed)
			require.ElementsMatch(t, committed, published(r, topic))
		})
	}
}

func TestUndecidedTransactionOutlivesItsSegment(t *testing.T) {
	r := start(t, 1, neverChecked, smallStore)
	kept, dropped := positionOf(r.Do(halfRequest("kept"))), positionOf(r.Do(halfRequest("dropped")))
	expireUpTo(r, dropped)
	r.PowerLoss()
	expireUpTo(r, positionOf(r.Do(daemontest.SendRequest("filler", 0, "after the first copy"))))

	r.Do(endRequest(dropped, "dropped", rollback))
	r.Do(endRequest(kept, "kept", commit))
	r.Ask(endRequest(kept, "kept", commit))
	r.Ask(endRequest(dropped, "dropped", commit))
	require.Equal(t, []string{"kept"}, published(r, topic))
	require.Equal(t, kept, r.ReadQueue(topic, 0)[0].PreparedPosition())
}

func damage(t *testing.T, r *daemontest.Rig, text string) {
	dir := filepath.Join(r.Config.StorePathRootDir, "commitlog")
	names, err := r.Disk.List(dir)
	require.NoError(t, err)
	path := filepath.Join(dir, names[0])
	data, err := disk.ReadFile(r.Disk, path)
	require.NoError(t, err)
	file, err := r.Disk.Open(path)
	require.NoError(t, err)
	require.NoError(t, file.WriteAt(int64(bytes.Index(data, []byte(text))), []byte("?")))
	require.NoError(t, file.Close())
}

func TestDamagedHalfBlocksNeitherOthersNorExpiry(t *testing.T) {
	r := start(t, 1, neverChecked, smallStore)
	positions := map[string]int64{}
	for _, key := range []string{"damaged", "sound", "carried"} {
		positions[key] = positionOf(r.Do(halfRequest(key)))
	}
	r.Restart()
	damage(t, r, "damaged")

	require.ErrorContains(t, r.Ask(endRequest(positions["damaged"], "damaged", commit)).Err(), "its half message is lost")
	r.Do(endRequest(positions["sound"], "sound", commit))
	require.Equal(t, []string{"sound"}, published(r, topic))
	expireUpTo(r, r.ReadQueue(topic, 0)[0].Position())
	r.Do(endRequest(positions["carried"], "carried", commit))
	require.Equal(t, []string{"carried"}, published(r, topic))
}

func TestDamagedHalfDoesNotKeepOthersFromBeingSetAside(t *testing.T) {
	r := start(t, 1, neverChecked)
	r.Do(halfRequest("damaged"))
	r.Do(halfRequest("sound"))
	r.Config.TransactionTimeout, r.Config.TransactionCheckInterval, r.Config.TransactionCheckMax = 0, 10*time.Millisecond, 1
	r.Restart()
	damage(t, r, "damaged")

	r.Do(remoting.Command{Code: remoting.Heartbeat, Body: []byte(`{"clientID":"silent","producerDataSet":[{"groupName":"shop"}]}`)})
	r.Await("an abandoned transaction", func() bool {
		end := r.Ask(daemontest.Request(remoting.GetMaxOffset, "topic", catalog.AbandonedTransactionsTopic, "queueId", 0))
		return string(end.Fields.Get("offset")) == "1"
	})
	require.Equal(t, []string{"sound"}, published(r, catalog.AbandonedTransactionsTopic))
}

func TestCommitWaitsForRoomOnAFullDisk(t *testing.T) {
	r := start(t, 1, neverChecked)
	paid, unpaid := positionOf(r.Do(halfRequest("paid"))), positionOf(r.Do(halfRequest("unpaid")))

	r.Disk.SetFree(0)
	require.EqualValues(t, remoting.ServiceNotAvailable, r.Ask(endRequest(paid, "paid", commit)).Code)
	r.Do(endRequest(unpaid, "unpaid", rollback))
	r.Disk.SetFree(1 << 30)

	r.Do(endRequest(paid, "paid", commit))
	require.Equal(t, []string{"paid"}, published(r, topic))
}
