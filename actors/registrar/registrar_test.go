package registrar

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/registry"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/ports"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

func newTree(t *testing.T) *supervise.Tree {
	tree := supervise.NewTree(zerolog.Nop())
	t.Cleanup(tree.Close)
	return tree
}

// realNameServer is Apogee's own, with a hook that may take a request away from it.
type realNameServer struct {
	*client.Cluster
	t         *testing.T
	addr      string
	server    *netio.Server
	registry  *registry.Registry
	intercept func(netio.Call, *remoting.Frame) bool
}

type hookedSession struct {
	netio.Session
	intercept func(netio.Call, *remoting.Frame) bool
}

func (n *realNameServer) Open(c *netio.Conn) netio.Session {
	return hookedSession{n.registry.Open(c), n.intercept}
}

func (s hookedSession) Serve(call netio.Call, request *remoting.Frame) {
	if s.intercept == nil || !s.intercept(call, request) {
		s.Session.Serve(call, request)
	}
}

func startNameServer(t *testing.T, addr string, intercept func(netio.Call, *remoting.Frame) bool) *realNameServer {
	n := &realNameServer{t: t, addr: addr, intercept: intercept}
	var err error
	n.registry, err = registry.Start(newTree(t), settings.Config{KVConfigPath: filepath.Join(t.TempDir(), "kv")}, zerolog.Nop())
	require.NoError(t, err)
	listener, err := ports.Bind(netip.MustParseAddrPort(addr))
	require.NoError(t, err)
	n.server, err = netio.Serve(netio.Config{Log: zerolog.Nop()}, n, listener)
	require.NoError(t, err)
	n.Cluster = client.NewCluster([]string{n.addr})
	t.Cleanup(func() {
		n.Close()
		require.NoError(t, n.server.Close())
	})
	return n
}

// serving lists the brokers that have queues of a topic.
func (n *realNameServer) serving(topic string) (brokers []string) {
	route, _ := n.Route(n.t.Context(), topic)
	for _, q := range route.Queues {
		if q.ReadQueues > 0 {
			brokers = append(brokers, q.BrokerName)
		}
	}
	return brokers
}

func (n *realNameServer) await(topic string) {
	require.Eventually(n.t, func() bool { return n.serving(topic) != nil }, 20*time.Second, time.Millisecond)
}

type broker struct {
	*Registrar
	tree   *supervise.Tree
	mu     sync.Mutex
	topics map[string]remoting.TopicConfig
}

func startBroker(t *testing.T, name string, heartbeat time.Duration, nameServers ...string) *broker {
	b := &broker{tree: newTree(t), topics: map[string]remoting.TopicConfig{"first": remoting.NewTopicConfig("first", 4)}}
	b.Registrar = Start(b.tree, Config{
		Cluster: "c", BrokerName: name, BrokerAddr: name + ":1", NameServers: nameServers, Heartbeat: heartbeat, Log: zerolog.Nop(),
		Topics: func() []remoting.TopicConfig {
			b.mu.Lock()
			defer b.mu.Unlock()
			return slices.Collect(maps.Values(b.topics))
		},
	})
	t.Cleanup(b.Close)
	b.Register()
	return b
}

func (b *broker) create(name string) {
	topic := remoting.NewTopicConfig(name, 4)
	b.mu.Lock()
	b.topics[name] = topic
	b.mu.Unlock()
	b.Announce(topic)
}

func (b *broker) delete(name string) {
	b.mu.Lock()
	delete(b.topics, name)
	b.mu.Unlock()
	b.Withdraw(name)
}

func TestEveryNameServerKnowsOnReturn(t *testing.T) {
	servers := []*realNameServer{startNameServer(t, porttest.Addr(t), nil), startNameServer(t, porttest.Addr(t), nil)}
	a, b := startBroker(t, "a", 0, servers[0].addr, servers[1].addr), startBroker(t, "b", 0, servers[0].addr, servers[1].addr)
	expect := func(topic string, brokers ...string) {
		for _, n := range servers {
			assert.Equal(t, brokers, n.serving(topic), topic)
		}
	}
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			topic := fmt.Sprint("t", i)
			a.create(topic)
			expect(topic, "a")
			b.create(topic)
			a.delete(topic)
			expect(topic, "b")
		})
	}
	require.NoError(t, a.tree.Crash("registrar"))
	callers.Wait()
	expect("first", "a", "b")
	a.Close()
	expect("first", "b")
	a.create("late")
	expect("late")
}

func TestARestartedNameServerGetsEverythingWithoutAHeartbeat(t *testing.T) {
	n := startNameServer(t, porttest.Addr(t), nil)
	b := startBroker(t, "b", time.Hour, n.addr)
	require.NoError(t, n.server.Close())
	n = startNameServer(t, n.addr, nil)
	n.await("first")

	require.NoError(t, n.server.Close())
	b.create("missed")
	b.delete("first")
	n = startNameServer(t, n.addr, nil)
	b.create("after")
	require.Equal(t, [][]string{{"b"}, {"b"}, nil}, [][]string{n.serving("after"), n.serving("missed"), n.serving("first")})
}

func TestNobodyWaitsTwiceForAHungNameServer(t *testing.T) {
	hung, err := net.Listen("tcp", porttest.Addr(t))
	require.NoError(t, err)
	defer hung.Close()
	n := startNameServer(t, porttest.Addr(t), nil)
	b := startBroker(t, "b", 0, hung.Addr().String(), n.addr)
	b.create("t")
	require.NotNil(t, n.serving("t"))
	require.NoError(t, supervise.Do(b.actor, func(s *scheduler) error {
		l := s.links[slices.IndexFunc(s.links, func(l *link) bool { return l.server.addr != n.addr })]
		assert.True(t, l.hung && l.busy && l.round == 1, "both calls returned during its first round")
		return nil
	}))
}

func TestHeartbeatRestoresWhatANameServerLost(t *testing.T) {
	n := startNameServer(t, porttest.Addr(t), nil)
	startBroker(t, "b", 10*time.Millisecond, n.addr)
	response, err := n.CallNameServer(t.Context(), remoting.Command{Code: remoting.DeleteTopicInNamesrv, Fields: map[string]string{"topic": "first"}})
	require.NoError(t, err)
	require.NoError(t, response.Err())
	n.await("first")
}

func TestHeartbeatsGoOnWhileTopicsKeepChanging(t *testing.T) {
	var heartbeats atomic.Int32
	n := startNameServer(t, porttest.Addr(t), func(_ netio.Call, request *remoting.Frame) bool {
		if request.Code == remoting.QueryDataVersion {
			heartbeats.Add(1)
		}
		return false
	})
	b := startBroker(t, "a", 300*time.Millisecond, n.addr)
	require.Eventually(t, func() bool {
		b.create("changing")
		return heartbeats.Load() >= 2
	}, 20*time.Second, time.Millisecond)
}

func TestRefusalsAreMadeGood(t *testing.T) {
	for _, status := range []int32{remoting.ServiceNotAvailable, remoting.RequestCodeNotSupported} {
		var refusals atomic.Int32
		n := startNameServer(t, porttest.Addr(t), func(call netio.Call, request *remoting.Frame) bool {
			if request.Code == remoting.RegisterTopic {
				refusals.Add(1)
				call.Reply(remoting.Command{Code: status})
			}
			return request.Code == remoting.RegisterTopic
		})
		startBroker(t, "b", 0, n.addr).create("t")
		require.Positive(t, refusals.Load())
		require.NotNil(t, n.serving("t"))
		require.NotNil(t, n.serving("first"))
	}
}

func TestWithdrawalSparesOtherBrokersWhereDeletionIsClusterWide(t *testing.T) {
	n := startNameServer(t, porttest.Addr(t), func(_ netio.Call, request *remoting.Frame) bool {
		if request.Code == remoting.DeleteTopicInNamesrv {
			request.Fields = slices.DeleteFunc(request.Fields, func(f remoting.Field) bool { return string(f.Key) == "brokerName" })
		}
		return false
	})
	a, b := startBroker(t, "a", 0, n.addr), startBroker(t, "b", 0, n.addr)
	for _, each := range []*broker{a, b} {
		require.NoError(t, supervise.Do(each.actor, func(s *scheduler) error {
			s.links[0].server.deletesByBroker = false
			return nil
		}))
	}
	a.delete("first")
	require.Equal(t, []string{"b"}, n.serving("first"))
	b.delete("first")
	_, err := n.Route(t.Context(), "first")
	require.EqualValues(t, remoting.TopicNotExist, remoting.StatusOf(err))
}

func TestAHundredThousandTopics(t *testing.T) {
	n := startNameServer(t, porttest.Addr(t), nil)
	b := startBroker(t, "b", 0, n.addr)
	b.mu.Lock()
	for i := range 100_000 {
		name := fmt.Sprintf("%0127d", i)
		b.topics[name] = remoting.TopicConfig{Name: name, ReadQueues: 1}
	}
	b.topics["unit"] = remoting.TopicConfig{Name: "unit", SysFlag: 1}
	b.mu.Unlock()
	b.Register() // it may stop waiting before all is sent
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		route, err := n.Route(t.Context(), "unit")
		require.NoError(c, err)
		require.EqualValues(c, 1, route.Queues[0].SysFlag, "flags are sent last")
	}, time.Minute, 20*time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // CallNameServer allows too little for 13 MB
	defer cancel()
	response, err := n.Call(ctx, n.addr, remoting.Command{Code: remoting.GetAllTopics})
	require.NoError(t, err)
	var list remoting.TopicList
	require.NoError(t, remoting.DecodeBody(response.Body, &list))
	require.Equal(t, len(b.topics), len(list.Topics))
}
