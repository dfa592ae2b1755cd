//go:build linux

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func httpStatus(t *testing.T, d *harness.Daemon, path string) int {
	t.Helper()
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + d.HTTP + path)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func TestFirstLineNamesTheConsoleAndHealthyClientsAreRefusedNothing(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	first, _, _ := strings.Cut(d.Logs(), "\n")
	require.Contains(t, first, "open the console at http://"+d.HTTP)
	require.Equal(t, http.StatusOK, httpStatus(t, d, "/metrics"))

	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	d.Producer().Send(harness.Message(topic, "hello"))
	d.Consumer(harness.Subscription{Topic: topic}).Expect("hello")
	require.JSONEq(t, "[]", string(broker.Do(harness.Request(remoting.GetRefusals)).Body))
}

func TestClusterReportsItsLostMasterAndIsReadyWhileItTakesSends(t *testing.T) {
	s := newSubnet(t)
	var nodes []*harness.Daemon
	for host := 1; host <= 3; host++ {
		nodes = append(nodes, s.start("serve", host, "monitorInterval", "50ms", "alertOutOfSyncFor", "0"))
	}
	nodes = masterFirst(t, nodes...)
	for _, node := range nodes {
		routine := regexp.MustCompile(`"level":"info".*`).FindString(node.Logs())
		require.Contains(t, routine, "Apogee is listening")
		harness.Await(t, "readiness", func() bool { return httpStatus(t, node, "/readyz") == http.StatusOK })
	}
	nodes[0].Kill()
	left := masterFirst(t, nodes[1:]...)
	master := harness.Dial(t, left[0].Broker)
	harness.Await(t, "the alert", func() bool {
		return strings.Contains(string(master.Do(harness.Request(remoting.GetAlerts)).Body), "replica "+nodes[0].Broker+" is not connected")
	})
	left[1].Kill()
	harness.Await(t, "the last node to be unready", func() bool { return httpStatus(t, left[0], "/readyz") == http.StatusServiceUnavailable })
}
