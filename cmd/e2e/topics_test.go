package e2e

import (
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/admin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestFirstSendCreatesTheTopic(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker, namesrv := harness.Dial(t, d.Broker), harness.Dial(t, d.Namesrv)

	topic := harness.Name(t)
	d.Producer().Send(harness.Message(topic, "first"))
	d.Consumer(harness.Subscription{Topic: topic}).Expect("first")

	for requested, want := range map[int]int32{2: 2, 99: 8} {
		topic := harness.Name(t)
		broker.Do(harness.SendRequest(topic, "first", fields{"defaultTopicQueueNums": requested}))

		route := namesrv.Route(topic)
		require.NotNil(t, route, "a route as soon as the send is acknowledged")
		queues := route.Queues[0]
		require.Equal(t, []int32{want, want, remoting.PermRead | remoting.PermWrite}, []int32{queues.ReadQueues, queues.WriteQueues, queues.Perm})
	}
	broker.Ask(harness.SendRequest(harness.Name(t), "x", fields{"defaultTopic": broker.NewTopic(1)})).Expect(remoting.TopicNotExist)
}

func TestRacingFirstSendsCreateOneTopic(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic := harness.Name(t)
	var wires []*harness.Wire
	for range 8 {
		wires = append(wires, harness.DialWire(t, d.Broker))
	}
	var posted []int32
	for _, wire := range wires {
		posted = append(posted, wire.Post(harness.SendRequest(topic, "first")))
	}

	var offsets []int64
	for i, wire := range wires {
		offsets = append(offsets, wire.Answer(posted[i]).Expect(remoting.Success).Int("queueOffset"))
	}
	require.ElementsMatch(t, []int64{0, 1, 2, 3, 4, 5, 6, 7}, offsets)
}

func TestNothingIsCreatedOnFirstUseWhenThatIsOff(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"autoCreateTopicEnable": "false", "autoCreateSubscriptionGroup": "false"})
	broker := harness.Dial(t, d.Broker)

	require.Nil(t, harness.Dial(t, d.Namesrv).Route(remoting.TemplateTopic))
	broker.Ask(harness.SendRequest("unknown", "x")).Expect(remoting.TopicNotExist)

	topic := broker.NewTopic(1)
	broker.Send(topic, "x")
	broker.Ask(harness.PullRequest(topic, 0, fields{"consumerGroup": "unknown"})).Expect(remoting.SubscriptionGroupNotExist)
	broker.Do(harness.PullRequest(topic, 0, fields{"consumerGroup": broker.NewGroup()}))
	broker.Do(harness.PullRequest(topic, 0, fields{"consumerGroup": "TOOLS_CONSUMER"}))
}

func TestGoAdminCreatesListsAndDeletes(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	tool, err := admin.NewAdmin(admin.WithResolver(d.Resolver())) // one for a process, so no other test may make one
	require.NoError(t, err)
	defer func() { require.NoError(t, tool.Close()) }()
	topic, group := harness.Name(t), harness.Dial(t, d.Broker).NewGroup()
	topics := func() []string {
		list, err := tool.FetchAllTopicList(t.Context())
		require.NoError(t, err)
		return list.TopicList
	}

	require.NoError(t, tool.CreateTopic(t.Context(), admin.WithTopicCreate(topic), admin.WithBrokerAddrCreate(d.Broker), admin.WithWriteQueueNums(3)))
	require.Contains(t, topics(), topic)
	queues, err := tool.FetchPublishMessageQueues(t.Context(), topic)
	require.NoError(t, err)
	require.Len(t, queues, 3)
	groups, err := tool.GetAllSubscriptionGroup(t.Context(), d.Broker, harness.Patience)
	require.NoError(t, err)
	require.True(t, groups.SubscriptionGroupTable[group].ConsumeEnable)

	require.NoError(t, tool.DeleteTopic(t.Context(), admin.WithTopicDelete(topic), admin.WithBrokerAddrDelete(d.Broker)))
	require.NotContains(t, topics(), topic)
}

func TestBadTopicsAreRefused(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	for _, name := range []string{"has space", "../escape", "主题", strings.Repeat("t", 128), "SCHEDULE_TOPIC_XXXX"} {
		assert.EqualValues(t, remoting.InvalidParameter, broker.Ask(harness.TopicRequest(name, 1)).Code, name)
	}
}

func TestTopicGrowsAndKeepsItsMessages(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	broker := harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "old")

	broker.Do(harness.TopicRequest(topic, 3))

	require.EqualValues(t, 3, harness.Dial(t, d.Namesrv).Route(topic).Queues[0].WriteQueues)
	broker.Store(harness.SendRequest(topic, "new", fields{"queueId": 2}))
	require.Equal(t, []string{"old"}, harness.Bodies(broker.ReadQueue(topic, 0)))
	require.Equal(t, []string{"new"}, harness.Bodies(broker.ReadQueue(topic, 2)))
}

func TestRecreatedTopicStartsEmpty(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker, wire := harness.Dial(t, d.Broker), harness.DialWire(t, d.Broker)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	sendSpaced(broker, topic, "old", "older")
	broker.Commit(group, topic, 2)
	held := wire.Hold(topic, 2)

	broker.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": topic}))
	harness.Dial(t, d.Namesrv).Do(harness.Request(remoting.DeleteTopicInNamesrv, fields{"topic": topic}))
	require.Error(t, wire.Answer(held).Err())
	require.Nil(t, harness.Dial(t, d.Namesrv).Route(topic))
	broker.Ask(harness.PullRequest(topic, 0)).Expect(remoting.TopicNotExist)

	broker.Do(harness.TopicRequest(topic, 1))
	require.Zero(t, broker.Store(harness.SendRequest(topic, "new")).Int("queueOffset"))
	expectOnlyTheNew := func(broker *harness.Conn) {
		t.Helper()
		require.Equal(t, []string{"new"}, harness.Bodies(broker.ReadQueue(topic, 0)))
		require.EqualValues(t, -1, broker.Committed(group, topic))
		require.Empty(t, lookUp(broker, topic, "spaced"))
	}
	expectOnlyTheNew(broker)
	d.Restart()
	expectOnlyTheNew(harness.Dial(t, d.Broker))
}

func TestDeletedGroupLosesItsOffsets(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.StartWith(t, harness.Settings{"autoCreateSubscriptionGroup": "false"}).Broker)
	topic, group, bystander := broker.NewTopic(1), broker.NewGroup(), broker.NewGroup()
	broker.Send(topic, "a")
	broker.Commit(group, topic, 1)
	broker.Commit(bystander, topic, 1)

	broker.Do(harness.Request(remoting.DeleteGroup, fields{"groupName": group, "cleanOffset": true}))

	broker.Ask(harness.PullRequest(topic, 0, fields{"consumerGroup": group})).Expect(remoting.SubscriptionGroupNotExist)
	broker.Do(harness.JSONRequest(remoting.UpdateGroup, fields{"groupName": group}))
	require.EqualValues(t, -1, broker.Committed(group, topic))
	require.EqualValues(t, 1, broker.Committed(bystander, topic))
}

func TestPermissionsStopPulls(t *testing.T) {
	t.Parallel()
	broker := harness.Dial(t, harness.Start(t).Broker)
	writeOnly, paused := harness.Name(t), harness.Name(t)
	broker.Do(harness.TopicRequest(writeOnly, 1, fields{"perm": remoting.PermWrite}))
	broker.Do(harness.JSONRequest(remoting.UpdateGroup, fields{"groupName": paused, "consumeEnable": false}))

	broker.Ask(harness.PullRequest(writeOnly, 0)).Expect(remoting.NoPermission)
	broker.Ask(harness.PullRequest(broker.NewTopic(1), 0, fields{"consumerGroup": paused})).Expect(remoting.NoPermission)
}
