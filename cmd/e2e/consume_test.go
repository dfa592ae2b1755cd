package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestNewConsumerGetsTheFirstMessage(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic, p := harness.Dial(t, d.Broker).NewTopic(4), d.Producer()

	c := d.Consumer(harness.Subscription{Topic: topic}) // still finding its offsets when the message lands
	p.Send(harness.Message(topic, "first"))

	c.Expect("first")
}

func TestGoConsumerFiltersByTag(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "untagged")
	sendTagged(broker, topic, "BB", "other", "Aa", "订单", "🚀")

	for expression, want := range map[string][]string{
		"Aa":      {"Aa"},
		"订单 || 🚀": {"订单", "🚀"}, // the client's own hashes are wrong for these
		"*":       {"untagged", "BB", "other", "Aa", "订单", "🚀"},
	} {
		d.Consumer(harness.Subscription{Topic: topic, Selector: consumer.MessageSelector{Type: consumer.TAG, Expression: expression}}).Expect(want...)
	}
}

func TestGoConsumersShareQueuesAndTakeThemBack(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	const queues = 4
	shared := harness.Subscription{Topic: broker.NewTopic(queues), Group: harness.Name(t)}
	round := 0
	// A round is one message in each queue. Rounds sent during a hand-over may be split in any way.
	awaitShares := func(share int, members ...*harness.Consumer) {
		t.Helper()
		harness.Await(t, fmt.Sprint(share, " queues for each member"), func() bool {
			round++
			for queue := range queues {
				broker.Store(harness.SendRequest(shared.Topic, fmt.Sprint(round), fields{"queueId": queue}))
			}
			var shares []int
			harness.Await(t, "a round of messages", func() bool {
				shares = nil
				seen := map[int]bool{}
				for _, member := range members {
					ofRound := slices.DeleteFunc(member.Received(), func(m *primitive.MessageExt) bool { return string(m.Body) != fmt.Sprint(round) })
					shares = append(shares, len(ofRound))
					for _, message := range ofRound {
						seen[message.Queue.QueueId] = true
					}
				}
				return len(seen) == queues
			})
			return slices.Min(shares) == share && slices.Max(shares) == share
		})
	}

	first := d.Consumer(shared)
	awaitShares(4, first)
	second := d.Consumer(shared)
	awaitShares(2, first, second)
	require.NoError(t, second.Shutdown()) // only closes its connection
	awaitShares(4, first)
}

func TestMembersAreToldOfEveryChange(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, watcher := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	member := harness.Member{ClientID: "watcher", Group: harness.Name(t), Topic: broker.NewTopic(1)}
	expectNotice := func(members ...string) {
		t.Helper()
		notice := watcher.Incoming(remoting.NotifyConsumerIDsChanged)
		require.Equal(t, member.Group, notice.Field("consumerGroup"))
		require.True(t, notice.IsOneWay())
		require.ElementsMatch(t, members, broker.Members(member.Group))
	}
	watcher.Answer(watcher.Post(member.Heartbeat())).Expect(remoting.Success)
	expectNotice("watcher")

	member.ClientID = "10.0.0.1@任意 \"id\""
	other := harness.Dial(t, d.Broker)
	other.Do(member.Heartbeat())
	expectNotice("watcher", member.ClientID)

	other.Do(harness.Request(remoting.UnregisterClient, fields{"clientID": member.ClientID, "consumerGroup": member.Group}))
	expectNotice("watcher")

	other.Do(member.Heartbeat())
	expectNotice("watcher", member.ClientID)

	other.Close()
	expectNotice("watcher")

	member.ClientID, member.Topic = "watcher", broker.NewTopic(1)
	watcher.Answer(watcher.Post(member.Heartbeat())).Expect(remoting.Success)
	expectNotice("watcher")
}

func TestHeartbeatFromAClosedConnectionLeavesNoMember(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)

	// A group's first heartbeat takes longest, since it creates the group and its retry topic.
	var members []harness.Member
	for range 20 {
		member := harness.Member{ClientID: "dead", Group: harness.Name(t), Topic: topic}
		wire := harness.DialWire(t, d.Broker)
		wire.Post(member.Heartbeat())
		require.NoError(t, wire.Close())
		member.ClientID = "alive"
		members = append(members, member)
	}

	for _, member := range members {
		broker.Do(member.Heartbeat())
	}
	for _, member := range members {
		harness.Await(t, "the dead member to go", func() bool { return slices.Equal(broker.Members(member.Group), []string{"alive"}) })
	}
}

func TestHeartbeatResponseKeepsClientsSendingEverything(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	heartbeat := harness.Member{ClientID: "client", Group: harness.Name(t), Topic: broker.NewTopic(1)}.Heartbeat()
	heartbeat.Body = append([]byte(`{"heartbeatFingerprint":12345,`), heartbeat.Body[1:]...)

	response := broker.Do(heartbeat)

	require.NotEqual(t, "true", string(response.Fields.Get("IS_SUPPORT_HEART_BEAT_V2")))
	require.GreaterOrEqual(t, response.Version, int32(232), "Java refuses SQL92 filters with an older broker")
}

func TestReferenceInABodyIsRefusedByName(t *testing.T) {
	t.Parallel()
	response := harness.Dial(t, harness.Start(t).Broker).Ask(remoting.Command{
		Code: remoting.Heartbeat,
		Body: []byte(`{"clientID":"client","producerDataSet":[{"groupName":"g"}],"consumerDataSet":[{"$ref":"$.producerDataSet[0]"}]}`),
	})
	require.ErrorContains(t, response.Err(), "$ref")
}

func TestPushPullsUseTheHeartbeatsSubscription(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	topic := broker.NewTopic(1)
	sendTagged(broker, topic, "a", "b")
	member := harness.Member{ClientID: "client", Group: broker.NewGroup(), Topic: topic}
	const version = 1_800_000_000_000_000_000 // Go's are in nanoseconds, too large for a float64 to count
	subscribe := func(expression string, version int64) {
		member.Expression, member.Version = expression, version
		broker.Do(member.Heartbeat())
	}
	pull := func(version int64, expressionType string) harness.Response {
		return broker.Ask(harness.PullRequest(topic, 0,
			fields{"consumerGroup": member.Group, "sysFlag": 0, "subscription": "", "subVersion": version, "expressionType": expressionType}))
	}
	bodies := func(version int64) []string {
		return harness.Bodies(pull(version, "TAG").Expect(remoting.Success).Records())
	}

	subscribe("a", version+1)
	require.Equal(t, []string{"a"}, bodies(0), "the stored filter")
	subscribe("b", version)
	require.Equal(t, []string{"a"}, bodies(0), "an older subscription is ignored")
	subscribe("b", version+2)
	require.Equal(t, []string{"b"}, bodies(version+2), "a newer one replaces it")
	require.Equal(t, []string{"a", "b"}, bodies(version+3), "a pull ahead of its heartbeat is left to filter for itself")
	pull(version+3, "SQL92").Expect(remoting.SubscriptionNotLatest)

	member.Group = broker.NewGroup()
	require.Equal(t, []string{"a", "b"}, bodies(version), "so is a pull before any heartbeat")
	pull(version, "SQL92").Expect(remoting.SubscriptionNotExist)
}
