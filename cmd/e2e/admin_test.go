package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func settingsRequest(code int32, lines string) remoting.Command {
	return remoting.Command{Code: code, Body: []byte(lines)}
}

func TestChangedSettingsActAtOnceAndOutliveRestarts(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	conn, namesrv := harness.Dial(t, d.Broker), harness.Dial(t, d.Namesrv)
	topic := conn.NewTopic(1)
	conn.Do(settingsRequest(remoting.UpdateBrokerConfig, "autoCreateTopicEnable=false\nbrokerPermission=4"))
	namesrv.Do(settingsRequest(remoting.UpdateNamesrvConfig, "orderMessageEnable=true"))
	namesrv.Do(harness.Request(remoting.PutKVConfig, harness.Fields{"namespace": "ORDER_TOPIC_CONFIG", "key": topic, "value": "broker-a:1"}))
	conn.Ask(settingsRequest(remoting.UpdateBrokerConfig, "brokerPermission=6\nstorePathRootDir=x")).Expect(remoting.NoPermission)
	namesrv.Ask(settingsRequest(remoting.UpdateNamesrvConfig, "kvConfigPath=x")).Expect(remoting.NoPermission)

	// After the kill they come from the log, and after the stop from a snapshot.
	for _, interrupt := range []func(){func() {}, d.Restart, func() { d.Stop(); d.Restart() }} {
		interrupt()
		conn, namesrv = harness.Dial(t, d.Broker), harness.Dial(t, d.Namesrv)
		require.Nil(t, namesrv.Route(remoting.TemplateTopic))
		require.EqualValues(t, remoting.PermRead, namesrv.Route(topic).Queues[0].Perm)
		require.Equal(t, "broker-a:1", namesrv.Route(topic).OrderTopicConf)
		conn.Ask(harness.SendRequest(topic, "a")).Expect(remoting.NoPermission)
		require.Contains(t, string(conn.Do(harness.Request(remoting.GetBrokerConfig)).Body), "\nbrokerPermission=4\n")
	}
	require.Contains(t, d.Logs(), `"key":"brokerPermission","value":"4","configured":"6"`)
	require.Contains(t, d.Logs(), `"key":"orderMessageEnable","value":"true","configured":"false"`)

	conn.Do(settingsRequest(remoting.UpdateBrokerConfig, "autoCreateTopicEnable=true\nbrokerPermission=6"))
	require.NotNil(t, namesrv.Route(remoting.TemplateTopic))
	conn.Send(topic, "a")
}

func TestForbiddenGroupCannotReadUntilItIsAllowed(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	conn := harness.Dial(t, d.Broker)
	topic, other, group := conn.NewTopic(1), conn.NewTopic(1), conn.NewGroup()
	as := harness.Fields{"consumerGroup": group}
	allow := func(readable any) bool {
		var answer remoting.GroupForbidden
		conn.Do(harness.Request(remoting.UpdateGroupForbidden, harness.Fields{"group": group, "topic": topic, "readable": readable})).Decode(&answer)
		return answer.Readable
	}
	forbidden := func() map[string]map[string]int32 {
		var groups remoting.GroupConfigs
		conn.Do(harness.Request(remoting.GetAllGroupConfig)).Decode(&groups)
		return groups.Forbidden
	}
	wire := harness.DialWire(t, d.Broker)
	held := wire.Hold(topic, 0, as)
	require.False(t, allow(false))
	wire.Answer(held).Expect(remoting.NoPermission)

	d.Stop()
	d.Restart()
	conn = harness.Dial(t, d.Broker)
	require.False(t, allow(""))
	require.Equal(t, map[string]map[string]int32{group: {topic: remoting.PermRead}}, forbidden())
	conn.Ask(harness.PullRequest(topic, 0, as)).Expect(remoting.NoPermission)
	conn.Ask(harness.PullRequest(other, 0, as)).Expect(remoting.PullNotFound)
	require.True(t, allow(true))
	conn.Ask(harness.PullRequest(topic, 0, as)).Expect(remoting.PullNotFound)

	allow(false)
	conn.Do(harness.Request(remoting.DeleteTopicInBroker, harness.Fields{"topic": topic}))
	require.Empty(t, forbidden())
}

func TestProgressTellsReadyFromInFlightAndTrafficIsCounted(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.StartWith(t, nil).Broker)
	topic, group := conn.NewTopic(1), conn.NewGroup()
	conn.Do(harness.Member{ClientID: "c", Group: group, Topic: topic}.Heartbeat())
	conn.Send(topic, "a", "b", "c", "d", "e")
	pulled := conn.Do(harness.PullRequest(topic, 0, harness.Fields{"consumerGroup": group, "maxMsgNums": 3}))
	conn.Commit(group, topic, 1)

	var progress remoting.ConsumeStats
	require.NoError(t, remoting.DecodeQueueBody(conn.Do(harness.Request(remoting.GetConsumeStats, harness.Fields{"consumerGroup": group})).Body, &progress))
	require.Equal(t, remoting.ConsumeOffset{Broker: 5, Consumer: 1, Pull: 3, LastConsumed: pulled.Records()[0].StoreTime()},
		progress.Queues[remoting.MessageQueue{BrokerName: "broker-a", Topic: topic}])
	require.Positive(t, progress.TPS)

	count := func(name, key string) remoting.Command {
		return harness.Request(remoting.ViewBrokerStats, harness.Fields{"statsName": name, "statsKey": key})
	}
	for _, c := range []struct {
		name, key string
		want      int
	}{{"TOPIC_PUT_NUMS", topic, 5}, {"GROUP_GET_NUMS", topic + "@" + group, 3}, {"GROUP_GET_SIZE", topic + "@" + group, len(pulled.Body)}} {
		var stats remoting.BrokerStats
		conn.Do(count(c.name, c.key)).Decode(&stats)
		require.EqualValues(t, c.want, stats.Day.Sum, c.name)
	}
	conn.Do(harness.Request(remoting.DeleteGroup, harness.Fields{"groupName": group}))
	conn.Ask(count("GROUP_GET_NUMS", topic+"@"+group)).Expect(remoting.SystemError)
}

func TestRuntimeFiguresFollowTimers(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.StartWith(t, nil).Broker)
	topic := conn.NewTopic(1)
	conn.Do(harness.SendRequest(topic, "later", harness.Properties("TIMER_DELAY_SEC", "3600")))
	conn.Do(harness.SendRequest(topic, "soon", harness.Properties("TIMER_DELAY_MS", "100")))
	conn.AwaitOffset(topic, 0, 0)
	var runtime remoting.KVTable
	harness.Await(t, "the timer to be counted", func() bool {
		conn.Do(harness.Request(remoting.GetBrokerRuntimeInfo)).Decode(&runtime)
		return runtime.Table["msgPutTotalTodayNow"] == "1"
	})
	require.Equal(t, "1", runtime.Table["timerCongestNum"])
	require.Equal(t, "0", runtime.Table["timerReadBehind"])
	require.Regexp(t, `[1-9]`, runtime.Table["timerDequeueTps"])
	var parked remoting.BrokerStats
	conn.Do(harness.Request(remoting.ViewBrokerStats, harness.Fields{"statsName": "TOPIC_PUT_NUMS", "statsKey": "SCHEDULE_TOPIC_XXXX"})).Decode(&parked)
	require.EqualValues(t, 2, parked.Day.Sum)
}

func TestQuestionsReachAGoConsumer(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	conn := harness.Dial(t, d.Broker)
	topic, group := conn.NewTopic(1), conn.NewGroup()
	id := conn.Store(harness.SendRequest(topic, "a")).Field("msgId")
	c := d.Consumer(harness.Subscription{Topic: topic, Group: group})
	c.Expect("a")
	client := harness.Fields{"consumerGroup": group, "clientId": conn.Members(group)[0]}

	require.Contains(t, string(conn.Do(harness.Request(remoting.GetConsumerRunningInfo, client)).Body), topic)
	conn.Do(harness.Request(remoting.ConsumeMessageDirectly, client, harness.Fields{"msgId": id}))
	c.Expect("a", "a")
	harness.Await(t, "the client's offset", func() bool {
		var status remoting.ConsumerStatus
		require.NoError(t, remoting.DecodeQueueBody(conn.Do(harness.Request(remoting.GetConsumerStatus, harness.Fields{"group": group, "topic": topic})).Body, &status))
		return status.Clients[conn.Members(group)[0]][remoting.MessageQueue{BrokerName: "broker-a", Topic: topic}] == 1
	})
	conn.Ask(harness.Request(remoting.GetConsumerRunningInfo, client, harness.Fields{"clientId": "absent"})).Expect(remoting.SystemError)
}
