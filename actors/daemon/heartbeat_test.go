package daemon_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestAHeartbeatReportsItsFirstBadGroupAndJoinsTheGoodOnes(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 1)
	refusal := rig.Ask(remoting.Command{Code: remoting.Heartbeat,
		Body: []byte(`{"clientID":"c","consumerDataSet":[{"groupName":"a b"},{"groupName":"c d"},{"groupName":"good"}]}`)})
	require.Contains(t, string(refusal.Remark), "a b")
	require.NotContains(t, string(refusal.Remark), "c d")
	require.Contains(t, string(rig.Do(daemontest.Request(remoting.GetConsumerList, "consumerGroup", "good")).Body), `"c"`)
}
