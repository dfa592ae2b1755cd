package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// liteGroup makes a group that is bound to a parent.
func liteGroup(t testing.TB, broker *harness.Conn, parent string, wildcard bool) string {
	group := harness.Name(t)
	broker.Do(harness.JSONRequest(remoting.UpdateGroup, fields{
		"groupName": group, "attributes": fields{"+lite.bind.topic": parent, "+lite.sub.wildcard": fmt.Sprint(wildcard)},
	}))
	return group
}

func TestLiteTopicsAreKeptAndPurgedWithTheirParent(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"mappedFileSizeCommitLog": smallSegment, "fileReservedTime": "200ms"})
	broker := harness.Dial(t, d.Broker)
	parent := topicWith(t, broker, 1, "+message.type=LITE,+reserve.time=365d")
	send := func(bodies ...string) {
		for _, body := range bodies {
			broker.Do(keyedRequest(parent, body, remoting.PropertyLiteTopic, body[:1]))
		}
	}
	consumer := func(name string) *grpctest.Consumer {
		c := grpctest.Dial(t, []string{d.GRPC}).Consumer(liteGroup(t, broker, parent, false), parent)
		c.Subscribe(name)
		return c
	}
	for round := range 2 {
		send(fmt.Sprint("b", round), fmt.Sprint("a", round))
		outlive(t, broker)
		d.Restart()
		broker = harness.Dial(t, d.Broker)
	}
	send("a2")
	consumer("a").Receive("a0", "a1", "a2")
	require.Equal(t, []string{"b0", "a0", "b1", "a1", "a2"}, harness.Bodies(broker.ReadQueue(parent, 0)))
	require.Len(t, broker.Do(harness.KeyRequest(parent, "a0", fields{"_UNIQUE_KEY_QUERY": true})).Records(), 1)

	require.EqualValues(t, 5, broker.Do(harness.Request(remoting.PurgeTopic, fields{"topic": parent})).Int("purged"))
	send("a3")
	consumer("a").Receive("a3")
	consumer("b").Nothing(0)
}
