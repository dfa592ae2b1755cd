package daemon_test

import (
	"bytes"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// askUntilAdmitted yields nil if the connection closes first.
func askUntilAdmitted(t *testing.T, conn *client.Conn, request remoting.Command) <-chan *remoting.Frame {
	answer := make(chan *remoting.Frame, 1)
	go func() {
		for {
			if response, err := conn.Call(t.Context(), request); err != nil || response.Code != remoting.ServiceNotAvailable {
				answer <- response
				return
			}
		}
	}()
	return answer
}

func TestAClosedConnectionEndsOnlyItsOwnHolds(t *testing.T) {
	const budget = 1 << 20
	for name, code := range map[string]int32{"pull": remoting.PullMessage, "pop": remoting.PopMessage} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := daemontest.Start(t, 1, func(c *settings.Config) { c.MaxInFlightBytes = budget })
			rig.NewTopic("t", 1)
			rig.NewGroup("g")
			request := func(waitMillis, padding int) remoting.Command {
				r := daemontest.Request(code, "consumerGroup", "g", "topic", "t", "queueId", 0, "queueOffset", 0, "maxMsgNums", 1,
					"sysFlag", 6, "suspendTimeoutMillis", waitMillis, "pollTime", waitMillis, "invisibleTime", 60_000)
				r.Body = make([]byte, padding)
				return r
			}
			budgetIsTaken := func() bool { return rig.Ask(request(0, budget*6/10)).Code == remoting.ServiceNotAvailable }
			staying, leaving := askUntilAdmitted(t, rig.Dial(), request(120_000, 0)), rig.Dial()
			askUntilAdmitted(t, leaving, request(120_000, budget*6/10))
			rig.Await("the hold to take the budget", budgetIsTaken)

			leaving.Close()

			rig.Await("the budget to come back", func() bool { return !budgetIsTaken() })
			rig.Do(daemontest.SendRequest("t", 0, "m"))
			require.NoError(t, (<-staying).Err())
		})
	}
}

func TestOneMessageEndsThousandsOfHolds(t *testing.T) {
	t.Parallel()
	const holds = 2500
	rig := daemontest.Start(t, 1)
	rig.NewTopic("t", 1)
	rig.NewGroup("g")
	pull := daemontest.Request(remoting.PullMessage, "consumerGroup", "g", "topic", "t", "queueId", 0, "queueOffset", 0,
		"maxMsgNums", 1, "sysFlag", 6, "suspendTimeoutMillis", 120_000)
	socket, err := net.Dial("tcp", rig.Daemon.BrokerAddr().String())
	require.NoError(t, err)
	defer socket.Close()
	require.NoError(t, socket.SetDeadline(time.Now().Add(daemontest.Patience)))
	// The send passes through the topic's actor behind the pulls, so it finds them all held.
	_, err = socket.Write(daemontest.SendRequest("t", 0, "m").Append(bytes.Repeat(pull.Append(nil, remoting.Head{}), holds), remoting.Head{}))
	require.NoError(t, err)

	replies := client.NewFrameReader(socket)
	for range holds + 1 {
		reply, err := replies.Next()
		require.NoError(t, err)
		require.NoError(t, reply.Err())
	}
}
