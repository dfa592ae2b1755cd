package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestGRPCSendIsDeduplicatedAndItsDeadLetterRedriven(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker, client := harness.Dial(t, d.Broker), grpctest.Dial(t, []string{d.GRPC})
	topic, group := topicWith(t, broker, 2, "+dedup.window=1m"), broker.NewGroup()
	message, ours := grpctest.Message(topic, "poison"), client.Consumer(group, topic)
	for range 3 {
		client.Send(message)
	}
	for range 2 { // the second time it is a redriven copy that fails
		got := ours.Receive("poison")[0]
		require.Equal(t, message.SystemProperties.MessageId, got.SystemProperties.MessageId)
		require.EqualValues(t, 1, got.SystemProperties.GetDeliveryAttempt())
		require.Nil(t, got.SystemProperties.DeadLetterQueue)
		grpctest.Expect(t, mqv2.Code_OK, ours.GiveUp(got))
		require.EqualValues(t, 1, dlq(t, d, "redrive", group).Redrive.Sent)
	}
	client.Consumer(broker.NewGroup(), topic).Receive("poison")
}

func TestRedriveReturnsToALiteTopicForOneGroup(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	parent := topicWith(t, broker, 1, "+message.type=LITE")
	subscriber := func() *grpctest.Consumer {
		c := grpctest.Dial(t, []string{d.GRPC}).Consumer(liteGroup(t, broker, parent, false), parent)
		c.Subscribe("chat")
		return c
	}
	ours, other := subscriber(), subscriber()
	broker.Do(keyedRequest(parent, "poison", remoting.PropertyLiteTopic, "chat"))
	grpctest.Expect(t, mqv2.Code_OK, ours.GiveUp(ours.Receive("poison")[0]))
	dlq(t, d, "redrive", ours.Group)
	broker.Do(keyedRequest(parent, "later", remoting.PropertyLiteTopic, "chat"))

	ours.Receive("poison", "later")
	other.Receive("poison", "later")
}
