package daemon_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestLagOfAPullingGroupIsNeverNegative(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	rig.NewTopic("t", 1)
	for range 5 {
		rig.Do(daemontest.SendRequest("t", 0, "m"))
	}
	member := rig.Dial()
	_, err := member.Call(t.Context(), remoting.Command{Code: remoting.Heartbeat,
		Body: []byte(`{"clientID":"c","consumerDataSet":[{"groupName":"g","subscriptionDataSet":[{"topic":"t","subString":"*"}]}]}`)})
	require.NoError(t, err)
	ask := func(code int32, pairs ...any) *remoting.Frame {
		return rig.Do(daemontest.Request(code, append([]any{"consumerGroup", "g", "group", "g", "topic", "t", "queueId", 0}, pairs...)...))
	}
	lag := func() string {
		var stats remoting.ConsumeStats
		require.NoError(t, remoting.DecodeQueueBody(ask(remoting.GetConsumeStats).Body, &stats))
		q := stats.Queues[remoting.MessageQueue{BrokerName: "broker-a", Topic: "t"}]
		return fmt.Sprintf("%d ready, %d in flight", q.Broker-q.Pull, q.Pull-q.Consumer)
	}

	require.Equal(t, "5 ready, 0 in flight", lag())
	ask(remoting.PullMessage, "queueOffset", 0, "maxMsgNums", 3)
	require.Equal(t, "2 ready, 3 in flight", lag())
	ask(remoting.UpdateConsumerOffset, "commitOffset", 4)
	require.Equal(t, "1 ready, 0 in flight", lag(), "after a commit beyond the last pull")
	ask(remoting.UpdateConsumerOffset, "commitOffset", 99)
	require.Equal(t, "0 ready, 0 in flight", lag(), "after a commit beyond the queue's end")
	ask(remoting.ResetOffset, "timestamp", 0, "offset", 1)
	require.Equal(t, "4 ready, 0 in flight", lag())
	ask(remoting.PullMessage, "queueOffset", 1, "maxMsgNums", 3)
	require.Equal(t, "1 ready, 3 in flight", lag())
	member.Close()
	rig.Await("what the member held to be ready again", func() bool { return lag() == "4 ready, 0 in flight" })
}
