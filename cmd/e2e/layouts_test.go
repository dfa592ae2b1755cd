package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/porttest"
)

// layout is name servers and the brokers that register with all of them.
type layout struct {
	t           *testing.T
	nameServers []*harness.Daemon
	addrs       []string
}

func newLayout(t *testing.T, nameServers int) *layout {
	t.Parallel()
	l := &layout{t: t}
	for range nameServers {
		d := harness.StartCommand(t, "namesrv", nil)
		l.nameServers, l.addrs = append(l.nameServers, d), append(l.addrs, d.Namesrv)
	}
	return l
}

// broker takes the keys of RocketMQ's 2m-2s files.
func (l *layout) broker(name string, id int, role string, more ...harness.Settings) *harness.Daemon {
	settings := harness.Settings{"namesrvAddr": strings.Join(l.addrs, ";"), "brokerName": name, "brokerId": fmt.Sprint(id), "brokerRole": role}
	for _, m := range more {
		maps.Copy(settings, m)
	}
	return harness.StartCommand(l.t, "broker", settings)
}

func (l *layout) producer() harness.Producer {
	return l.nameServers[0].Producer(producer.WithNsResolver(primitive.NewPassthroughResolver(l.addrs)))
}

func (l *layout) consumer(topic string) *harness.Consumer {
	return l.nameServers[0].Consumer(harness.Subscription{Topic: topic},
		consumer.WithNsResolver(primitive.NewPassthroughResolver(l.addrs)), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
}

// pair is a SYNC_MASTER whose slave is following.
func (l *layout) pair(more ...harness.Settings) (master, slave *harness.Daemon) {
	master, slave = l.broker("broker-a", 0, "SYNC_MASTER", more...), l.broker("broker-a", 1, "SLAVE", more...)
	l.awaitSlave(master)
	return master, slave
}

func (l *layout) awaitSlave(master *harness.Daemon) {
	conn := harness.Dial(l.t, master.Broker)
	topic := conn.NewTopic(1)
	harness.Await(l.t, "the slave", func() bool { return conn.Ask(harness.SendRequest(topic, "probe")).Code == remoting.Success })
}

func sendNumbered(p harness.Producer, topic, prefix string, n int) (bodies []string, brokers map[string]bool) {
	brokers = map[string]bool{}
	for i := range n {
		bodies = append(bodies, fmt.Sprint(prefix, i))
		brokers[p.Send(harness.Message(topic, bodies[i])).MessageQueue.BrokerName] = true
	}
	return bodies, brokers
}

func TestMastersShareATopicAndClientsOutliveEveryNameServer(t *testing.T) {
	l, topic := newLayout(t, 2), harness.Name(t)
	add := func(name string) {
		harness.Dial(t, l.broker(name, 0, "ASYNC_MASTER").Broker).Do(harness.TopicRequest(topic, 2))
	}
	add("broker-a")
	add("broker-b")
	for _, namesrv := range l.addrs {
		awaitRoute(t, namesrv, topic, 2)
	}
	first, brokers := sendNumbered(l.producer(), topic, "first", 8)
	require.Len(t, brokers, 2)

	l.nameServers[0].Kill()
	add("broker-c")
	awaitRoute(t, l.addrs[1], topic, 3)
	p := l.producer()
	second, brokers := sendNumbered(p, topic, "second", 12)
	require.Len(t, brokers, 3, "a broker added live takes its share")
	c := l.consumer(topic)
	c.Expect(append(first, second...)...)

	l.nameServers[1].Kill()
	third, _ := sendNumbered(p, topic, "third", 12)
	c.Expect(append(append(first, second...), third...)...)
}

func TestSlaveHasAllThatWasAcknowledgedWhenItsMasterIsKilled(t *testing.T) {
	l := newLayout(t, 1)
	master, slave := l.pair()
	conn := harness.Dial(t, master.Broker)
	topic := conn.NewTopic(harness.LoadQueues)
	load := harness.NewLoad(t, topic)
	load.Start(conn)
	load.AwaitMore(500)
	master.Kill()
	require.Error(t, load.Stop())
	reader := harness.Dial(t, slave.Broker)
	harness.Await(t, "the slave to notice", func() bool { return strings.Contains(slave.Logs(), "not following its master") })
	load.Verify(reader)

	master.Options.Settings["haListenPort"] = fmt.Sprint(porttest.Reserve(t)) // another one, which the slave must learn
	master.Restart()
	l.awaitSlave(master)
	conn = harness.Dial(t, master.Broker)
	load.Start(conn)
	load.AwaitMore(100)
	require.NoError(t, load.Stop())
	load.Verify(conn)
	harness.Await(t, "the slave's end", func() bool {
		return reader.End(topic, 0) == conn.End(topic, 0) && reader.End(topic, 1) == conn.End(topic, 1)
	})
	load.Verify(reader)
}

func TestProducerHearsOfAMissingSlaveWhichThenCatchesUp(t *testing.T) {
	l := newLayout(t, 1)
	master, slave := l.pair()
	topic := harness.Dial(t, master.Broker).NewTopic(1)
	awaitRoute(t, l.addrs[0], topic, 1)
	p := l.producer()
	p.Send(harness.Message(topic, "both"))
	slave.Kill()
	result, err := p.SendSync(t.Context(), harness.Message(topic, "one copy"))
	require.NoError(t, err)
	require.Equal(t, primitive.SendSlaveNotAvailable, result.Status)
	require.EqualValues(t, 1, result.QueueOffset)
	require.Regexp(t, "has stored the message.* too few slaves", harness.Run(t, "send", topic, "typed", "-b", master.Broker).Stderr)

	slave.Restart()
	reader := harness.Dial(t, slave.Broker)
	reader.AwaitOffset(topic, 0, 2)
	require.Equal(t, []string{"both", "one copy", "typed"}, harness.Bodies(reader.ReadQueue(topic, 0)))
	reader.Ask(harness.SendRequest(topic, "refused")).Expect(remoting.ServiceNotAvailable)
}

// The Go client asks only a master where to start, so this consumer is made of raw requests.
func TestNewGroupConsumesFromASlaveThatAloneKeepsTheRoute(t *testing.T) {
	l := newLayout(t, 1)
	master, slave := l.pair()
	topic := harness.Dial(t, master.Broker).NewTopic(1)
	awaitRoute(t, l.addrs[0], topic, 1)
	bodies, _ := sendNumbered(l.producer(), topic, "m", 10)
	master.Kill()
	l.nameServers[0].Restart()
	awaitRoute(t, l.addrs[0], topic, 1)
	conn, group := harness.Dial(t, slave.Broker), harness.Name(t)
	conn.AwaitOffset(topic, 0, 9)
	conn.Do(harness.Member{ClientID: "client", Group: group, Topic: topic}.Heartbeat())
	require.Equal(t, []string{"client"}, conn.Members(group))
	require.Equal(t, bodies, harness.Bodies(conn.Do(harness.PullRequest(topic, 0, harness.Fields{"consumerGroup": group})).Records()))
	conn.Commit(group, topic, 10)
	require.EqualValues(t, 10, conn.Committed(group, topic))
}

func TestSlaveHoldsAPullBeyondItsEndAndKeepsOffsetsInMemory(t *testing.T) {
	l := newLayout(t, 1)
	master, slave := l.pair()
	writer, reader := harness.Dial(t, master.Broker), harness.Dial(t, slave.Broker)
	topic, group := writer.NewTopic(1), writer.NewGroup()
	writer.Commit(group, topic, 0)
	writer.Send(topic, "a")
	reader.AwaitOffset(topic, 0, 0)

	ahead := reader.Ask(harness.PullRequest(topic, 2)).Expect(remoting.PullNotFound)
	require.EqualValues(t, 2, ahead.Int("nextBeginOffset"))
	wire := harness.DialWire(t, slave.Broker)
	held := wire.Hold(topic, 2)
	writer.Send(topic, "b", "c")
	require.Equal(t, []string{"c"}, harness.Bodies(wire.Answer(held).Expect(remoting.Success).Records()))

	reader.Commit(group, topic, 2)
	require.EqualValues(t, 2, reader.Committed(group, topic))
	require.Zero(t, writer.Committed(group, topic))
	writer.Commit(group, topic, 3)
	harness.Await(t, "the master's newer offset", func() bool { return reader.Committed(group, topic) == 3 })
}

func TestReadsThatLagAreSteeredToTheSlaveAndBack(t *testing.T) {
	l := newLayout(t, 1)
	master, slave := l.pair(harness.Settings{"slaveReadEnable": "true", "slaveReadLag": "8KiB"})
	writer, reader := harness.Dial(t, master.Broker), harness.Dial(t, slave.Broker)
	topic := writer.NewTopic(1)
	writer.Send(topic, "old", strings.Repeat("x", 16<<10), "new")
	reader.AwaitOffset(topic, 0, 2)
	for _, conn := range []*harness.Conn{writer, reader} {
		for offset, want := range map[int64]int64{0: 1, 2: 0} {
			pulled := conn.Do(harness.PullRequest(topic, offset, harness.Fields{"maxMsgNums": 1}))
			require.Equal(t, want, pulled.Int("suggestWhichBrokerId"), "offset %d", offset)
		}
	}
}
