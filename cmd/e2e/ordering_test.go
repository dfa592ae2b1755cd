package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/locks"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func claimRequest(code int32, group, client, topic string, queueIDs ...int32) remoting.Command {
	claim := locks.Claim{Group: group, ClientID: client}
	for _, id := range queueIDs {
		claim.Queues = append(claim.Queues, remoting.MessageQueue{BrokerName: "broker-a", Topic: topic, QueueID: id})
	}
	return harness.JSONRequest(code, claim)
}

func lockQueues(broker *harness.Conn, group, client, topic string, queueIDs ...int32) (held []int32) {
	var body struct{ LockOKMQSet []remoting.MessageQueue }
	broker.Do(claimRequest(remoting.LockQueues, group, client, topic, queueIDs...)).Decode(&body)
	for _, queue := range body.LockOKMQSet {
		held = append(held, queue.QueueID)
	}
	return held
}

func TestQueueKeepsItsOwnerThroughCrashesAndRestarts(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"enableFaultInjection": "true"})
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(3)
	require.Equal(t, []int32{0, 1}, lockQueues(broker, "billing", "a", topic, 0, 1, 3, -1))
	broker.Do(claimRequest(remoting.UnlockQueues, "billing", "a", topic, 1))
	broker.Do(claimRequest(remoting.UnlockQueues, "billing", "b", topic, 0))

	for _, upset := range []func(){
		d.Restart, func() { crash(t, broker, "locks") }, func() { crash(t, broker, "flush") }, func() { d.Stop(); d.Restart() },
	} {
		upset()
		broker = harness.Dial(t, d.Broker)
		require.Equal(t, []int32{1, 2}, lockQueues(broker, "billing", "b", topic, 0, 1, 2))
		require.Equal(t, []int32{0}, lockQueues(broker, "billing", "a", topic, 0, 1, 2))
	}
	require.Equal(t, []int32{0}, lockQueues(broker, "shipping", "b", topic, 0))

	broker.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": topic}))
	require.Empty(t, lockQueues(broker, "billing", "a", topic, 0))
	broker.Do(harness.TopicRequest(topic, 1))
	require.Equal(t, []int32{0}, lockQueues(broker, "billing", "b", topic, 0))
}

func TestRenewingALockWritesNothing(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	lockQueues(broker, "billing", "a", topic, 0)

	const renewals = 500
	broker.Send(topic, "before")
	for range renewals {
		require.Len(t, lockQueues(broker, "billing", "a", topic, 0), 1)
	}
	broker.Send(topic, "after")
	stored := broker.ReadQueue(topic, 0)
	require.Less(t, stored[1].Position()-stored[0].Position(), int64(renewals*8))
}

func TestUnlockTellsTheMemberThatWasRefused(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic, waiting := broker.NewTopic(1), harness.DialWire(t, d.Broker)
	lockQueues(broker, "billing", "a", topic, 0)
	waiting.Answer(waiting.Post(harness.Member{ClientID: "b", Group: "billing", Topic: topic}.Heartbeat()))
	waiting.Incoming(remoting.NotifyConsumerIDsChanged) // of its own arrival
	require.Empty(t, lockQueues(broker, "billing", "b", topic, 0))

	harness.DialWire(t, d.Broker).PostAs(remoting.Head{Flag: remoting.FlagOneWay}, claimRequest(remoting.UnlockQueues, "billing", "a", topic, 0))

	waiting.Incoming(remoting.NotifyConsumerIDsChanged)
	require.Len(t, lockQueues(broker, "billing", "b", topic, 0), 1)
}

func TestBadLockRequestsAreRefused(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, nil).Broker)
	for cause, request := range map[string]remoting.Command{
		"clientId":   claimRequest(remoting.LockQueues, "billing", "", "orders", 0),
		"group name": claimRequest(remoting.LockQueues, "a b", "a", "orders", 0),
		"JSON":       {Code: remoting.UnlockQueues, Body: []byte("{")},
		"limit":      claimRequest(remoting.LockQueues, "billing", "a", strings.Repeat("t", locks.MaxClaimSize), 0),
	} {
		require.ErrorContains(t, broker.Ask(request).Expect(remoting.InvalidParameter).Err(), cause)
	}
}

func TestGoConsumerLocksItsQueueAndConsumesInOrder(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic, group := broker.NewTopic(1), harness.Name(t)
	var bodies []string
	for i := range 50 {
		bodies = append(bodies, fmt.Sprint(i))
	}
	broker.Send(topic, bodies...)

	c := d.Consumer(harness.Subscription{Topic: topic, Group: group}, consumer.WithConsumerOrder(true))

	c.Expect(bodies...)
	require.Equal(t, bodies, c.Bodies())
	require.Empty(t, lockQueues(broker, group, "another", topic, 0))
}

func TestMembersThatSubscribeDifferentlyAreLogged(t *testing.T) {
	t.Parallel()
	const warning = "subscribe differently"
	d := harness.StartWith(t, nil)
	topic := harness.Dial(t, d.Broker).NewTopic(1)
	join := func(group, client, expression string) {
		harness.Dial(t, d.Broker).Do(harness.Member{ClientID: client, Group: group, Topic: topic, Expression: expression}.Heartbeat())
	}
	join("agreed", "first", "a || b")
	join("agreed", "second", "b||a")
	join("split", "wants-paid", "paid")
	join("split", "wants-refunded", "refunded")

	harness.Await(t, "the warning", func() bool { return strings.Contains(d.Logs(), warning) })
	for line := range strings.Lines(d.Logs()) {
		if strings.Contains(line, warning) {
			for _, named := range []string{"split", topic, "wants-paid", "wants-refunded"} {
				require.Contains(t, line, named)
			}
		}
	}
}
