package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func storeFiles(t *testing.T, d *harness.Daemon, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(d.Options.Store, dir, "*"))
	require.NoError(t, err)
	return paths
}

// spoilBody changes a byte of a body in the log's first segment, and returns that file.
func spoilBody(t *testing.T, d *harness.Daemon, body string) string {
	t.Helper()
	path := storeFiles(t, d, "commitlog")[0]
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	_, err = f.WriteAt([]byte("#"), int64(bytes.Index(data, []byte(body))))
	require.NoError(t, err)
	return path
}

func TestDamageIsRefusedThenVerifiedAndRepaired(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	conn, store := harness.Dial(t, d.Broker), d.Options.Store
	topic := conn.NewTopic(1)
	conn.Send(topic, "before", "the victim", "after")

	busy := harness.Run(t, "store", "verify", store)
	require.NotZero(t, busy.Status)
	require.Contains(t, busy.Stderr, "locked by another process")
	d.Stop()
	sound := harness.Run(t, "store", "verify", store)
	require.Zero(t, sound.Status, sound.Stderr)
	require.Contains(t, sound.Stdout, "3 intact messages, no damage")

	d.Restart()
	conn = harness.Dial(t, d.Broker)
	file := spoilBody(t, d, "the victim")
	require.Equal(t, []string{"before"}, harness.Bodies(conn.Do(harness.PullRequest(topic, 0)).Records()))
	refusal := conn.Ask(harness.PullRequest(topic, 1)).Expect(remoting.SystemError)
	require.Empty(t, refusal.Body)
	require.Regexp(t, filepath.Base(file)+`, byte \d+`, string(refusal.Remark))
	d.Stop()

	damaged := harness.Run(t, "store", "verify", store)
	require.NotZero(t, damaged.Status)
	require.Contains(t, damaged.Stdout, "file "+file+", byte ")
	repaired := harness.Run(t, "store", "repair", store)
	require.Zero(t, repaired.Status, repaired.Stderr)
	require.Regexp(t, topic+` +0 +1 +1 +gone\n`, repaired.Stdout)
	kept, err := os.ReadFile(storeFiles(t, d, "damaged")[0])
	require.NoError(t, err)
	require.Contains(t, string(kept), "#he victim")
	require.Zero(t, harness.Run(t, "store", "verify", store).Status)

	d.Restart()
	conn = harness.Dial(t, d.Broker)
	require.EqualValues(t, 3, conn.Store(harness.SendRequest(topic, "new")).Int("queueOffset"))
	require.Equal(t, []string{"before", "after", "new"}, harness.Bodies(conn.ReadQueue(topic, 0)))
	require.Equal(t, "after", harness.Bodies(conn.Do(harness.PullRequest(topic, 1)).Records())[0])
}

func TestDamageThatRecoveryMeetsStopsTheStartUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	conn := harness.Dial(t, d.Broker)
	topic := conn.NewTopic(2)
	conn.Send(topic, "before", "the victim")
	conn.Store(harness.SendRequest(topic, "vouches for it", harness.Fields{"queueId": 1}))
	d.Kill()
	file := spoilBody(t, d, "the victim")
	require.ErrorContains(t, d.Daemon.Restart(t.Context()), "file "+file+", byte ")

	require.Zero(t, harness.Run(t, "store", "repair", d.Options.Store).Status)
	d.Restart()
	conn = harness.Dial(t, d.Broker)
	require.EqualValues(t, 2, conn.Ask(harness.PullRequest(topic, 1)).Int("nextBeginOffset"))
	require.EqualValues(t, 2, conn.Store(harness.SendRequest(topic, "new")).Int("queueOffset"))
}

func TestStoreCommandsMakeNothingWhereThereIsNoStore(t *testing.T) {
	t.Parallel()
	empty := t.TempDir()
	for _, command := range []string{"verify", "repair"} {
		for dir, cause := range map[string]string{empty: "holds no store", filepath.Join(empty, "typo"): "no such file"} {
			result := harness.Run(t, "store", command, dir)
			require.NotZero(t, result.Status)
			require.Contains(t, result.Stderr, cause)
		}
	}
	made, err := os.ReadDir(empty)
	require.NoError(t, err)
	require.Empty(t, made)
}

func firstOffset(conn *harness.Conn, topic string) int64 {
	return conn.Do(harness.Request(remoting.GetMinOffset, harness.Fields{"topic": topic, "queueId": 0})).Int("offset")
}

func TestQueueThatExpiryEmptiedKeepsItsNextOffset(t *testing.T) {
	t.Parallel()
	hour := time.Now().Hour()
	d := harness.StartWith(t, harness.Settings{"fileReservedTime": "1ms", "deleteWhen": fmt.Sprintf("%02d;%02d", hour, (hour+1)%24)})
	conn := harness.Dial(t, d.Broker)
	topic := conn.NewTopic(1)
	for range 3 {
		conn.Store(harness.SendRequest(topic, "old", harness.Properties("KEYS", "k")))
	}
	harness.Await(t, "expiry", func() bool { return firstOffset(conn, topic) == 3 })
	conn.Ask(harness.KeyRequest(topic, "k")).Expect(remoting.QueryNotFound)

	d.Options.Settings["fileReservedTime"] = "72h"
	for _, end := range []func(){d.Kill, d.Stop} {
		end()
		d.Restart()
		conn = harness.Dial(t, d.Broker)
		require.EqualValues(t, 3, conn.Ask(harness.PullRequest(topic, 0)).Expect(remoting.PullOffsetMoved).Int("nextBeginOffset"))
	}
	require.EqualValues(t, 3, conn.Store(harness.SendRequest(topic, "new")).Int("queueOffset"))
}

func TestExpiryWaitsForItsHourOrARequest(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"fileReservedTime": "1ms", "deleteWhen": farHour()})
	conn := harness.Dial(t, d.Broker)
	topic := conn.NewTopic(1)
	conn.Send(topic, "old")
	segments := len(storeFiles(t, d, "commitlog"))
	harness.Await(t, "expiry to look three times", func() bool { return len(storeFiles(t, d, "commitlog")) >= segments+3 })
	require.Zero(t, firstOffset(conn, topic))
	conn.Do(harness.Request(remoting.DeleteExpiredCommitLog))
	require.EqualValues(t, 1, firstOffset(conn, topic))
}

func TestSizeCapDeletesTheOldestAndIndexesFollow(t *testing.T) {
	t.Parallel()
	const messages, size, limit = 200, 10 << 10, 512 << 10
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": "64KiB", "maxStoreSize": fmt.Sprint(limit)})
	conn := harness.Dial(t, d.Broker)
	topic := conn.NewTopic(1)
	for range messages {
		conn.Do(harness.SendRequest(topic, strings.Repeat("x", size)))
	}
	harness.Await(t, "the cap", func() bool { return firstOffset(conn, topic) >= messages-limit/size })
	d.Stop()
	logStart := filepath.Base(storeFiles(t, d, "commitlog")[0])
	for _, dir := range []string{"consumequeue", "index"} {
		_, end, _ := strings.Cut(filepath.Base(storeFiles(t, d, dir)[0]), "-")
		require.Greater(t, end, logStart)
	}

	d.Restart()
	conn = harness.Dial(t, d.Broker)
	first := firstOffset(conn, topic)
	require.Less(t, first, int64(messages-limit/size*3/4))
	require.Equal(t, first, conn.Do(harness.PullRequest(topic, first)).Records()[0].QueueOffset())
}
