package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// awaitRoute waits for a topic to be on that many brokers, each of which goes on without a name server that is slow.
func awaitRoute(t *testing.T, namesrv, topic string, brokers int) {
	t.Helper()
	conn := harness.Dial(t, namesrv)
	harness.Await(t, fmt.Sprintf("a route to %d brokers", brokers), func() bool {
		route := conn.Route(topic)
		return route == nil && brokers == 0 || route != nil && len(route.Brokers) == brokers
	})
}

func TestNameServerDescribesTheCluster(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"brokerClusterName": "east", "brokerName": "east-1"})
	namesrv, topic := harness.Dial(t, d.Namesrv), harness.Dial(t, d.Broker).NewTopic(3)
	broker := remoting.BrokerData{Cluster: "east", Name: "east-1", Addrs: map[int64]string{0: d.Broker}}
	topics := func(code int32, more fields) []string {
		var list remoting.TopicList
		namesrv.Do(harness.Request(code, more)).Decode(&list)
		return list.Topics
	}

	require.Equal(t, &remoting.TopicRoute{
		Queues:  []remoting.QueueData{{BrokerName: "east-1", ReadQueues: 3, WriteQueues: 3, Perm: 6}},
		Brokers: []remoting.BrokerData{broker}, FilterServers: map[string][]string{},
	}, namesrv.Route(topic))
	require.Equal(t, []remoting.QueueData{{BrokerName: "east-1", ReadQueues: 8, WriteQueues: 8, Perm: 7}}, namesrv.Route(remoting.TemplateTopic).Queues)
	require.Nil(t, namesrv.Route("unknown"))

	var info remoting.ClusterInfo
	namesrv.Do(harness.Request(remoting.GetClusterInfo)).Decode(&info)
	require.Equal(t, remoting.ClusterInfo{Brokers: map[string]remoting.BrokerData{"east-1": broker}, Clusters: map[string][]string{"east": {"east-1"}}}, info)

	require.Subset(t, topics(remoting.GetAllTopics, nil), []string{topic, remoting.TemplateTopic, "east", "east-1"})
	require.Contains(t, topics(remoting.GetTopicsByCluster, fields{"cluster": "east"}), topic)
	require.Empty(t, topics(remoting.GetTopicsByCluster, fields{"cluster": "west"}))
	require.ElementsMatch(t, []string{"east", "east-1"}, topics(remoting.GetSystemTopicsFromNamesrv, nil))
}

func TestRouteKeysAreQuotedUnlessTheClientIsOld(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	wire := harness.DialWire(t, d.Namesrv)
	for _, c := range []struct {
		version      int
		standardOnly bool
		key          string
	}{{399, false, `0`}, {399, true, `"0"`}, {401, false, `"0"`}} {
		wire.Put(harness.RawFrame(0, fmt.Sprintf(
			`{"code":105,"opaque":1,"flag":0,"language":"JAVA","version":%d,"extFields":{"topic":"TBW102","acceptStandardJsonOnly":"%t"}}`,
			c.version, c.standardOnly), ""))
		require.Contains(t, string(wire.Answer(1).Expect(remoting.Success).Body), fmt.Sprintf(`"brokerAddrs":{%s:%q}`, c.key, d.Broker), "%+v", c)
	}
}

func TestEmptyCollectionsAreNeverNull(t *testing.T) {
	t.Parallel()
	namesrv := harness.Dial(t, harness.StartCommand(t, "namesrv", nil).Namesrv)
	for _, code := range []int32{remoting.GetClusterInfo, remoting.GetAllTopics, remoting.GetTopicsByCluster, remoting.GetSystemTopicsFromNamesrv} {
		assert.NotContains(t, string(namesrv.Do(harness.Request(code, fields{"cluster": "none"})).Body), "null", "request %d", code)
	}
	broker := harness.Dial(t, harness.Start(t).Broker)
	broker.NewTopic(1)
	broker.NewGroup()
	for _, code := range []int32{remoting.GetAllTopicConfig, remoting.GetAllGroupConfig} {
		assert.NotContains(t, string(broker.Do(harness.Request(code)).Body), "null", "request %d", code)
	}
}

func TestKVConfigSurvivesAKill(t *testing.T) {
	t.Parallel()
	d := harness.StartCommand(t, "namesrv", nil)
	namesrv := harness.Dial(t, d.Namesrv)
	entry := func(key string) fields { return fields{"namespace": "space", "key": key} }
	const value = "值 \"quoted\"\n"
	namesrv.Do(harness.Request(remoting.PutKVConfig, entry("kept"), fields{"value": value}))
	namesrv.Do(harness.Request(remoting.PutKVConfig, entry("gone"), fields{"value": "x"}))
	namesrv.Do(harness.Request(remoting.DeleteKVConfig, entry("gone")))

	d.Restart()

	namesrv = harness.Dial(t, d.Namesrv)
	require.Equal(t, value, namesrv.Do(harness.Request(remoting.GetKVConfig, entry("kept"))).Field("value"))
	namesrv.Ask(harness.Request(remoting.GetKVConfig, entry("gone"))).Expect(remoting.QueryNotFound)
	var list remoting.KVTable
	namesrv.Do(harness.Request(remoting.GetKVList, fields{"namespace": "space"})).Decode(&list)
	require.Equal(t, map[string]string{"kept": value}, list.Table)
}

func TestRegisteredBrokerIsDropped(t *testing.T) {
	t.Parallel()
	d := harness.StartCommand(t, "namesrv", nil)
	for name, c := range map[string]struct {
		fields fields
		then   func(conn *harness.Conn, identity fields)
	}{
		"when it unregisters": {nil, func(conn *harness.Conn, identity fields) {
			conn.Do(harness.Request(remoting.UnregisterBroker, identity))
		}},
		"when it hangs up":  {nil, func(conn *harness.Conn, _ fields) { conn.Close() }},
		"when it is silent": {fields{"heartbeatTimeoutMillis": 2000}, func(*harness.Conn, fields) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn, observer, topic := harness.Dial(t, d.Namesrv), harness.Dial(t, d.Namesrv), harness.Name(t)
			address := fmt.Sprint("127.0.0.1:", len(name)) // differs between the cases; nothing dials it
			identity := fields{"clusterName": "cluster", "brokerName": topic, "brokerId": 0, "brokerAddr": address}
			topics := remoting.TopicConfigs{Table: map[string]remoting.TopicConfig{topic: remoting.NewTopicConfig(topic, 1)}}
			conn.Do(harness.JSONRequest(remoting.RegisterBroker, fields{"topicConfigSerializeWrapper": topics, "filterServerList": []string{}},
				identity, fields{"haServerAddr": address, "compressed": false, "bodyCrc32": 0}, c.fields))
			require.NotNil(t, observer.Route(topic))

			c.then(conn, identity)

			harness.Await(t, "the route to go", func() bool { return observer.Route(topic) == nil })
		})
	}
}

func TestBrokerWithTwoSeparateNameServers(t *testing.T) {
	t.Parallel()
	first, second := harness.StartCommand(t, "namesrv", nil), harness.StartCommand(t, "namesrv", nil)
	d := harness.StartCommand(t, "broker", harness.Settings{"namesrvAddr": first.Namesrv + ";" + second.Namesrv})
	broker := harness.Dial(t, d.Broker)

	var topic string
	for range 10 {
		topic = broker.NewTopic(1)
		for _, namesrv := range []*harness.Daemon{first, second} {
			if harness.Dial(t, namesrv.Namesrv).Route(topic) == nil {
				excuse := regexp.MustCompile(regexp.QuoteMeta(namesrv.Namesrv) + ".*slow to answer")
				harness.Await(t, "the reason why an acknowledged topic had no route", func() bool { return excuse.MatchString(d.Logs()) })
				awaitRoute(t, namesrv.Namesrv, topic, 1)
			}
		}
	}
	first.Producer().Send(harness.Message(topic, "through the first"))
	second.Consumer(harness.Subscription{Topic: topic}).Expect("through the first")

	first.Kill()
	topic = harness.Name(t)
	second.Producer().Send(harness.Message(topic, "without the first"))
	awaitRoute(t, second.Namesrv, topic, 1)
	second.Consumer(harness.Subscription{Topic: topic}).Expect("without the first")

	first.Restart()
	awaitRoute(t, first.Namesrv, topic, 1)

	d.Kill()
	awaitRoute(t, first.Namesrv, topic, 0)
	awaitRoute(t, second.Namesrv, topic, 0)
}
