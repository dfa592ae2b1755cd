package daemon_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

func watchful(c *settings.Config) {
	c.MonitorInterval, c.AlertDiskPercent, c.AlertOutOfSyncFor, c.AlertMismatchFor = 10*time.Millisecond, 100, 0, 0
}

func reported[T any](t *testing.T, rig *daemontest.Rig, code int32, pairs ...any) (all []T) {
	t.Helper()
	require.NoError(t, remoting.DecodeBody(rig.Do(daemontest.Request(code, pairs...)).Body, &all))
	return all
}

func awaitAlert(t *testing.T, rig *daemontest.Rig, name, text string, firing bool) {
	t.Helper()
	rig.Await(fmt.Sprintf("%s with %q to be firing: %t", name, text, firing), func() bool {
		return firing == slices.ContainsFunc(reported[remoting.Alert](t, rig, remoting.GetAlerts), func(a remoting.Alert) bool {
			return a.Name == name && strings.Contains(a.Message, text)
		})
	})
}

func subscribe(clientID, expression string) remoting.Command {
	return remoting.Command{Code: remoting.Heartbeat, Body: fmt.Appendf(nil, `{"clientID":%q,"consumerDataSet":[{"groupName":"g",
		"messageModel":"CLUSTERING","subscriptionDataSet":[{"topic":"t","subString":%q}]}]}`, clientID, expression)}
}

func TestLagAlertReachesTheWebhookOnceEachWay(t *testing.T) {
	t.Parallel()
	posts := make(chan map[string]string, 100)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var post map[string]string
		_ = json.NewDecoder(r.Body).Decode(&post)
		posts <- post
	}))
	defer webhook.Close()
	rig := daemontest.Start(t, 1, watchful, func(c *settings.Config) { c.AlertWebhook = webhook.URL })
	rig.NewTopic("t", 1)
	rig.NewGroup("g")
	rig.Do(daemontest.SendRequest("t", 0, "body"))
	commit(rig, "g", "t", 0)
	rig.Await("a sample of the lag", func() bool {
		return slices.ContainsFunc(reported[remoting.Sample](t, rig, remoting.GetSamples), func(s remoting.Sample) bool { return s.Lag == 1 })
	})
	samples := reported[remoting.Sample](t, rig, remoting.GetSamples)
	require.True(t, slices.ContainsFunc(samples, func(s remoting.Sample) bool { return s.InPerSec > 0 }))
	require.True(t, slices.ContainsFunc(samples, func(s remoting.Sample) bool { return s.LatencyP99Ms > 0 }))
	require.NotContains(t, reported[remoting.Sample](t, rig, remoting.GetSamples, "since", samples[0].At), samples[0])
	require.Empty(t, reported[remoting.Alert](t, rig, remoting.GetAlerts))

	rig.Do(remoting.Command{Code: remoting.UpdateBrokerConfig, Body: []byte("alertLagAge=1ms")})
	awaitAlert(t, rig, settings.AlertLag, "on topic t (messages: 1, members: 0)", true)
	rig.Crash("monitor")
	commit(rig, "g", "t", 1)
	awaitAlert(t, rig, settings.AlertLag, "", false)
	rig.Await("both posts", func() bool { return len(posts) == 2 })
	for _, status := range []string{"firing", "resolved"} {
		require.Subset(t, <-posts, map[string]string{"status": status, "alert": "consumer_lag", "subject": "g", "node": rig.Daemon.BrokerAddr().String()})
	}
	require.NotContains(t, string(rig.Do(daemontest.Request(remoting.GetBrokerConfig)).Body), "alertWebhook=http")
}

func TestOtherAlertsOfOneBrokerFireAndResolve(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1, watchful)
	rig.NewTopic("t", 1)
	rig.Do(daemontest.SendRequest("t", 0, "poison"))
	rig.Do(subscribe("one", "a"))
	other := rig.Dial()
	_, err := other.Call(t.Context(), subscribe("two", "b"))
	require.NoError(t, err)
	rig.Do(daemontest.Request(remoting.ConsumerSendBack, "group", "g", "offset", rig.ReadQueue("t", 0)[0].Position(), "delayLevel", -1))
	for range 3 {
		rig.Crash("members")
	}
	rig.Disk.SetFree(0)
	troubles := map[string]string{
		settings.AlertMismatch: `"one" has "a" and "two" has "b"`, settings.AlertDeadLetters: "group g grew by 1",
		settings.AlertRestarts: "actor members restarted 3 times", settings.AlertDisk: "sends are refused",
	}
	for name, text := range troubles {
		awaitAlert(t, rig, name, text, true)
	}
	require.Contains(t, scrape(t, rig), `rocketmq_send_to_dlq_messages_total{consumer_group="g",is_system="false",topic="%DLQ%g"} 1`)

	other.Close()
	rig.Disk.SetFree(1 << 30)
	rig.Do(remoting.Command{Code: remoting.UpdateBrokerConfig, Body: []byte("alertWindow=1ms")})
	for name := range troubles {
		awaitAlert(t, rig, name, "", false)
	}
}

func TestLostSlaveRaisesAnAlert(t *testing.T) {
	master := startMaster(t, settings.SyncMaster, watchful)
	awaitAlert(t, master, settings.AlertReplica, "0 slaves have connected", true)
	slave := startSlave(t, master, 1)
	awaitAlert(t, master, settings.AlertReplica, "", false)
	require.Contains(t, scrape(t, master), `apogee_replication_in_sync{replica="1"} 1`)
	expectHTTP(t, slave, "/readyz", http.StatusServiceUnavailable, "slave")
	require.NoError(t, slave.Daemon.Close())
	awaitAlert(t, master, settings.AlertReplica, "replica 1 is not connected", true)
}

func TestRefusalsNameTheCausesThatClientsHide(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	namesrv, err := client.Dial(t.Context(), rig.Daemon.NamesrvAddr().String())
	require.NoError(t, err)
	defer namesrv.Close()
	rig.Do(daemontest.Request(remoting.UpdateTopic, "topic", "orders", "readQueueNums", 1, "writeQueueNums", 1, "perm", remoting.PermRead))
	for _, topic := range []string{"new", "%RETRY%g", "orders", "ordres"} {
		_, err := namesrv.Call(t.Context(), daemontest.Request(remoting.GetRoute, "topic", topic))
		require.NoError(t, err)
	}
	rig.Do(daemontest.SendRequest("new", 0, "makes its topic"))
	rig.Ask(daemontest.SendRequest("orders", 0, "refused"))
	var got []string
	rig.Await("the misspelt topic", func() bool {
		got = nil
		for _, r := range reported[remoting.Refusal](t, rig, remoting.GetRefusals) {
			require.Contains(t, r.Client, "127.0.0.1:")
			got = append(got, r.Request+": "+r.Cause)
		}
		return slices.Contains(got, `route: no broker has topic "ordres"; the nearest is orders`)
	})
	require.Contains(t, got, "send: topic orders takes no sends: its perm is 4 and it has 1 write queues")
	require.Contains(t, got, "route: topic orders takes no sends on any broker, by its perm or the broker's; a producer reports that as no route")
	require.NotContains(t, strings.Join(got, "\n"), "%RETRY%")
}
