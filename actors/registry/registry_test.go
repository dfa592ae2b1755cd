package registry_test

import (
	"bytes"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/registry"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

const javaRegistration = `{"filterServerList":[],"topicConfigSerializeWrapper":{"dataVersion":{"counter":1,"stateVersion":0,"timestamp":2},` +
	`"topicConfigTable":{"orders":{"attributes":{},"perm":6,"readQueueNums":8,"topicName":"orders","writeQueueNums":4}}}}`

type caller struct {
	*client.Conn
	t    *testing.T
	addr string
}

func start(t *testing.T, kvPath string) (*supervise.Tree, caller) {
	tree := supervise.NewTree(zerolog.Nop())
	t.Cleanup(tree.Close)
	r, err := registry.Start(tree, settings.Config{KVConfigPath: filepath.Join(kvPath, "kv.json"), OrderMessageEnable: true}, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(r.Close)
	server, err := netio.Serve(netio.Config{Log: zerolog.Nop()}, r, porttest.Listen(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return tree, caller{t: t, addr: server.Addr().String()}.another()
}

func (c caller) another() caller {
	var err error
	c.Conn, err = client.Dial(c.t.Context(), c.addr)
	require.NoError(c.t, err)
	c.t.Cleanup(c.Close)
	return c
}

// call takes the fields as keys and values in turn.
func (c caller) call(code int32, body string, pairs ...string) *remoting.Frame {
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i]] = pairs[i+1]
	}
	response, err := c.Call(c.t.Context(), remoting.Command{Code: code, Fields: fields, Body: []byte(body)})
	require.NoError(c.t, err)
	return response
}

func (c caller) ok(code int32, body string, pairs ...string) *remoting.Frame {
	c.t.Helper()
	response := c.call(code, body, pairs...)
	require.NoError(c.t, response.Err())
	return response
}

func (c caller) body(code int32, pairs ...string) string {
	return string(c.ok(code, "", pairs...).Body)
}

func (c caller) awaitNoRoute() {
	require.Eventually(c.t, func() bool {
		return c.call(remoting.GetRoute, "", "topic", "orders").Code == remoting.TopicNotExist
	}, 10*time.Second, time.Millisecond)
}

func master(more ...string) []string {
	return append([]string{"clusterName", "c", "brokerName", "b", "brokerAddr", "127.0.0.1:1", "haServerAddr", "127.0.0.1:2", "brokerId", "0"}, more...)
}

func TestAnswersAboutAMasterAndItsSlave(t *testing.T) {
	_, c := start(t, t.TempDir())
	require.Equal(t, `{"brokerAddrTable":{},"clusterAddrTable":{}}`, c.body(remoting.GetClusterInfo))
	require.Equal(t, `{"topicList":[]}`, c.body(remoting.GetAllTopics))

	c.ok(remoting.RegisterBroker, javaRegistration, master()...)
	toSlave := c.ok(remoting.RegisterBroker, javaRegistration, master("brokerId", "1", "brokerAddr", "127.0.0.1:3")...).Fields.Map()
	require.Subset(t, toSlave, map[string]string{"masterAddr": "127.0.0.1:1", "haServerAddr": "127.0.0.1:2"})

	const group = `{"cluster":"c","brokerName":"b","brokerAddrs":{"0":"127.0.0.1:1","1":"127.0.0.1:3"},"enableActingMaster":false}`
	require.Equal(t, `{"queueDatas":[{"brokerName":"b","readQueueNums":8,"writeQueueNums":4,"perm":6,"topicSysFlag":0}],`+
		`"brokerDatas":[`+group+`],"filterServerTable":{}}`, c.body(remoting.GetRoute, "topic", "orders"))
	require.Contains(t, c.body(remoting.GetRoute, "topic", "%RETRY%new"), `"readQueueNums":1,"writeQueueNums":1,"perm":6`)
	require.Equal(t, `{"brokerAddrTable":{"b":`+group+`},"clusterAddrTable":{"c":["b"]}}`, c.body(remoting.GetClusterInfo))
	require.Equal(t, `{"brokerMemberGroup":`+group+`}`, c.body(remoting.GetBrokerMemberGroup, master()...))
	require.Equal(t, `{"topicList":["orders"]}`, c.body(remoting.GetTopicsByCluster, "cluster", "c"))
	require.Equal(t, `{"topicList":[]}`, c.body(remoting.GetTopicsByCluster, "cluster", "other"))
	require.Equal(t, `{"topicList":["b","c"],"brokerAddr":"127.0.0.1:1"}`, c.body(remoting.GetSystemTopicsFromNamesrv))

	for version, changed := range map[string]string{`{"counter":1,"timestamp":2}`: "false", `{"counter":2,"timestamp":2}`: "true"} {
		require.Equal(t, changed, c.ok(remoting.QueryDataVersion, version, master()...).Fields.Map()["changed"])
	}
	c.ok(remoting.BrokerHeartbeat, "", master()...)
	require.Equal(t, "1", c.ok(remoting.WipeWritePerm, "", "brokerName", "b").Fields.Map()["wipeTopicCount"])
	require.Contains(t, c.body(remoting.GetRoute, "topic", "orders"), `"perm":4`)
	require.Equal(t, "1", c.ok(remoting.AddWritePerm, "", "brokerName", "b").Fields.Map()["addTopicCount"])
	require.Contains(t, c.body(remoting.GetRoute, "topic", "orders"), `"perm":6`)
	c.ok(remoting.DeleteTopicInNamesrv, "", "topic", "orders")
	c.awaitNoRoute()
}

func TestOldClientsGetBareBrokerIDs(t *testing.T) {
	_, c := start(t, t.TempDir())
	c.ok(remoting.RegisterBroker, javaRegistration, master()...)
	socket, err := net.Dial("tcp", c.addr)
	require.NoError(t, err)
	defer socket.Close()
	for standardOnly, want := range map[string]string{"false": `{0:"127.0.0.1:1"}`, "true": `{"0":"127.0.0.1:1"}`} {
		request := remoting.Command{Code: remoting.GetRoute, Fields: map[string]string{"topic": "orders", "acceptStandardJsonOnly": standardOnly}}
		_, err = socket.Write(bytes.Replace(request.Append(nil, remoting.Head{}), []byte(":515"), []byte(":317"), 1))
		require.NoError(t, err)
		response, err := client.NewFrameReader(socket).Next()
		require.NoError(t, err)
		require.Contains(t, string(response.Body), want)
	}
}

func TestBadRequestsAreRefusedWithTheCause(t *testing.T) {
	_, c := start(t, t.TempDir())
	for cause, want := range map[string]struct {
		status   int32
		response *remoting.Frame
	}{
		"code 12345":       {3, c.call(12345, "")},
		"topic is missing": {29, c.call(remoting.GetRoute, "")},
		`"%RETRY%g"`:       {17, c.call(remoting.GetRoute, "", "topic", "%RETRY%g")},
		"bodyCrc32":        {1, c.call(remoting.RegisterBroker, javaRegistration, master("bodyCrc32", "1")...)},
		"not the JSON":     {29, c.call(remoting.RegisterBroker, "{", master()...)},
		"damaged":          {29, c.call(remoting.RegisterBroker, "{}", master("compressed", "true")...)},
		"not host:port":    {29, c.call(remoting.RegisterBroker, "", master("brokerAddr", "a,b:1")...)},
		`named "b"`:        {1, c.call(remoting.RegisterTopic, `{"queueDatas":[{"brokerName":"b"}]}`, "topic", "t")},
		"has no key ":      {22, c.call(remoting.GetKVConfig, "", "namespace", "n", "key", "k")},
		"has no keys":      {22, c.call(remoting.GetKVList, "", "namespace", "n")},
	} {
		assert.Equal(t, want.status, want.response.Code, cause)
		assert.ErrorContains(t, want.response.Err(), cause)
	}
}

func TestBrokersLeave(t *testing.T) {
	tree, c := start(t, t.TempDir())
	c.ok(remoting.RegisterBroker, javaRegistration, master()...)
	c.ok(remoting.UnregisterBroker, "", master()...)
	c.awaitNoRoute()

	broker := c.another()
	broker.ok(remoting.RegisterBroker, javaRegistration, master()...)
	broker.Close()
	c.awaitNoRoute()

	c.ok(remoting.RegisterBroker, javaRegistration, master("heartbeatTimeoutMillis", "50")...)
	require.NoError(t, tree.Crash("registry"))
	c.awaitNoRoute()
}

func TestCrashesLoseNoRoute(t *testing.T) {
	tree, c := start(t, t.TempDir())
	c.ok(remoting.RegisterBroker, javaRegistration, master()...)
	var lookups sync.WaitGroup
	for range 4 {
		for range 50 {
			lookups.Go(func() { assert.NoError(t, c.call(remoting.GetRoute, "", "topic", "orders").Err()) })
		}
		require.NoError(t, tree.Crash("registry"))
	}
	lookups.Wait()
	require.Contains(t, c.body(remoting.GetRoute, "topic", "orders"), "127.0.0.1:1")
}

func TestKVConfigIsSavedAndOrdersRoutes(t *testing.T) {
	dir := t.TempDir()
	_, c := start(t, dir)
	key := []string{"namespace", "ORDER_TOPIC_CONFIG", "key", "orders", "value", "b:4"}
	c.ok(remoting.PutKVConfig, "", key...)

	_, c = start(t, dir)
	require.Equal(t, "b:4", c.ok(remoting.GetKVConfig, "", key...).Fields.Map()["value"])
	require.Equal(t, `{"table":{"orders":"b:4"}}`, c.body(remoting.GetKVList, key...))
	c.ok(remoting.RegisterBroker, javaRegistration, master()...)
	require.Contains(t, c.body(remoting.GetRoute, "topic", "orders"), `"orderTopicConf":"b:4"`)
	c.ok(remoting.DeleteKVConfig, "", key...)
	require.NotContains(t, c.body(remoting.GetRoute, "topic", "orders"), "orderTopicConf")
}
