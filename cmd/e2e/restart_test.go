package e2e

import (
	"fmt"
	"net/netip"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestEverythingSurvivesARestart(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Daemon){"SIGTERM": (*harness.Daemon).Stop, "kill -9": (*harness.Daemon).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := harness.StartWith(t, harness.Settings{"autoCreateSubscriptionGroup": "false"})
			broker := harness.Dial(t, d.Broker)
			topic, group, deletedTopic, deletedGroup := broker.NewTopic(3), broker.NewGroup(), broker.NewTopic(1), broker.NewGroup()
			times := sendSpaced(broker, topic, "a", "b", "c")
			records := broker.ReadQueue(topic, 0)
			broker.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": deletedTopic}))
			broker.Do(harness.Request(remoting.DeleteGroup, fields{"groupName": deletedGroup}))
			broker.Commit(group, topic, 2)

			end(d)
			d.Restart()

			broker, namesrv := harness.Dial(t, d.Broker), harness.Dial(t, d.Namesrv)
			require.NotNil(t, namesrv.Route(topic), "a route as soon as the daemon is ready")
			require.EqualValues(t, 3, namesrv.Route(topic).Queues[0].ReadQueues)
			require.Nil(t, namesrv.Route(deletedTopic))
			broker.Ask(harness.PullRequest(topic, 0, fields{"consumerGroup": deletedGroup})).Expect(remoting.SubscriptionGroupNotExist)
			require.Equal(t, records, broker.ReadQueue(topic, 0))
			require.Equal(t, records[1:2], broker.Do(harness.Request(remoting.ViewMessageByID, fields{"offset": records[1].Position()})).Records())
			require.ElementsMatch(t, []string{"a", "b", "c"}, lookUp(broker, topic, "spaced"))
			require.EqualValues(t, 1, broker.Do(harness.Request(remoting.SearchOffsetByTimestamp,
				fields{"topic": topic, "queueId": 0, "timestamp": times[1]})).Int("offset"))
			require.EqualValues(t, 3, broker.Store(harness.SendRequest(topic, "d")).Int("queueOffset"))
			d.Consumer(harness.Subscription{Topic: topic, Group: group}).Expect("c", "d")
		})
	}
}

func TestNothingAcknowledgedIsLostUnderLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end   func(*harness.Daemon)
		flush string
	}{
		"SIGTERM":              {(*harness.Daemon).Stop, "SYNC_FLUSH"},
		"kill -9":              {(*harness.Daemon).Kill, "SYNC_FLUSH"},
		"kill -9, async flush": {(*harness.Daemon).Kill, "ASYNC_FLUSH"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The load fills several of these segments.
			d := harness.StartWith(t, harness.Settings{"flushDiskType": c.flush, "mappedFileSizeCommitLog": "1048576", "maxMessageSize": "65536"})
			load := harness.NewLoad(t, harness.Dial(t, d.Broker).NewTopic(harness.LoadQueues))
			for range 8 {
				load.Start(harness.Dial(t, d.Broker))
				load.AwaitMore(600)
				c.end(d)
				_ = load.Stop() // the sends in flight lose their connection
				d.Restart()
			}
			load.Verify(harness.Dial(t, d.Broker))
		})
	}
}

func TestGoProducerCarriesOnAfterAKill(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	topic, p := harness.Name(t), d.Producer(producer.WithRetry(2))
	p.Send(harness.Message(topic, "before"))

	d.Restart()

	p.Send(harness.Message(topic, "after"))
	d.Consumer(harness.Subscription{Topic: topic}).Expect("before", "after")
}

func TestSIGTERMAnswersHeldPulls(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	topic, wire := harness.Dial(t, d.Broker).NewTopic(1), harness.DialWire(t, d.Broker)
	held := wire.Hold(topic, 0)

	d.Stop()

	response := wire.Answer(held)
	require.Contains(t, []int32{remoting.PullNotFound, remoting.SystemError, remoting.ServiceNotAvailable}, response.Code, "%s", response.Remark)
}

func TestCtrlCStopsCleanly(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	require.NoError(t, syscall.Kill(d.PID(), syscall.SIGINT))
	select {
	case <-d.Exited(): // the harness checks the exit status
	case <-time.After(harness.Patience):
		t.Fatal("still running after SIGINT")
	}
}

func TestStartIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	port := func(address string) string { return fmt.Sprint(netip.MustParseAddrPort(address).Port()) }

	for flag, cause := range map[string]string{
		"--listenPort=" + port(d.Broker):         port(d.Broker) + ".*in use",
		"--namesrvListenPort=" + port(d.Namesrv): port(d.Namesrv) + ".*in use",
		"--storePathRootDir=" + d.Options.Store:  regexp.QuoteMeta(d.Options.Store) + ".*(locked|in use)",
	} {
		store := t.TempDir() + "/store"
		result := harness.Run(t, "serve", "--listenPort=0", "--namesrvListenPort=0", "--mappedFileSizeCommitLog=33554432", "--storePathRootDir="+store, flag)
		assert.NoDirExists(t, store)
		assert.NotZero(t, result.Status, flag)
		assert.Regexp(t, cause, result.Stderr)
	}
	broker.Send(topic, "unharmed")
}
