package grpcfront_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// twoMasters are known to the name server of the first, which is the node that clients dial.
func twoMasters(t *testing.T, changes ...func(*settings.Config)) (near, far rig) {
	near = start(t, changes...)
	return near, another(t, append(changes, func(c *settings.Config) {
		c.BrokerName, c.NamesrvAddr = "broker-b", []string{near.Daemon.NamesrvAddr().String()}
	})...)
}

func TestNodeTakesEveryCallForATopicThatItLacks(t *testing.T) {
	near, far := twoMasters(t)
	far.NewTopic("t", 1)
	far.group("g", `"retryMaxTimes":4`)
	require.Equal(t, "broker-b", near.Route("t").MessageQueues[0].Broker.Name)
	c, producer := near.Consumer("g", "t"), near.dial()
	stream := c.Join()
	require.EqualValues(t, 5, stream.Answer.GetSettings().BackoffPolicy.MaxAttempts)

	timer := producer.Send(message("t", "recalled", dueIn(time.Hour)))
	expect(t, ok, grpctest.Do(producer, producer.RecallMessage, &mqv2.RecallMessageRequest{Topic: named("t"), RecallHandle: timer.RecallHandle}).Status)
	checks := producer.GreetAsProducer()
	producer.Send(message("t", "checked", grpctest.Half))
	check := checks.Next().GetRecoverOrphanedTransactionCommand()
	expect(t, ok, producer.End("t", check.Message.SystemProperties.MessageId, check.TransactionId, commit))
	expect(t, ok, c.Hide(c.Receive("checked")[0], 0, false))
	expect(t, ok, c.GiveUp(c.Receive("checked")[0]))
	require.Len(t, far.ReadQueue("%DLQ%g", 0), 1)
	c.Filter = &mqv2.FilterExpression{Type: mqv2.FilterType_SQL, Expression: "n >"}
	c.Poll(time.Minute, mqv2.Code_ILLEGAL_FILTER_EXPRESSION)

	far.Await("the member", func() bool { return len(far.members(remoting.GetConsumerConnections, "g")) == 1 })
	requireStacks(t, far, stream, c.ID)
	c.Filter, c.AutoRenew = nil, true
	producer.Send(message("t", "given back"))
	c.Receive("given back")
	grpctest.Do(c.Client, c.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{Group: named("g")})
	far.Consumer("g", "t").Receive("given back")
	far.Await("its leaving", func() bool { return len(far.members(remoting.GetConsumerConnections, "g")) == 0 })
}

func TestHeldReceiveGetsAMessageFromEitherMaster(t *testing.T) {
	near, far := twoMasters(t)
	far.NewTopic("t", 1)
	c := near.consumer()
	for _, c.Broker = range []string{"broker-a", "broker-b"} {
		for i, master := range []rig{far, near} {
			result := later(c)
			master.awaitHeld(1)
			sent := time.Now()
			master.Do(daemontest.SendRequest("t", 0, fmt.Sprint(i)))
			bodies, _ := result()
			t.Logf("from %s to a receive that names %s: %s", master.Config.BrokerName, c.Broker, time.Since(sent))
			require.Equal(t, []string{fmt.Sprint(i)}, bodies)
		}
	}
}

func TestSendsSpreadOverMastersAndOutliveOne(t *testing.T) {
	near, far := twoMasters(t)
	far.NewTopic("t", 1)
	c := near.consumer()
	var batch, received []*mqv2.Message
	for i := range 16 {
		batch = append(batch, message("t", "x", grpctest.InGroup(fmt.Sprint(i))))
	}
	near.Send(batch...)
	require.NotEmpty(t, near.ReadQueue("t", 0))
	require.NotEmpty(t, far.ReadQueue("t", 0))
	for len(received) < len(batch) {
		received = append(received, c.Receive()...)
	}
	c.Ack(received...)

	require.NoError(t, far.Daemon.Close())
	c.Broker = "broker-b"
	if near.Offer(message("t", "tried twice")).Status.Code != ok {
		near.Send(message("t", "tried twice"))
	}
	c.Receive("tried twice")
}

func TestSlavePassesCallsOnToItsMasterWithTheClientsSignature(t *testing.T) {
	master := start(t, guarded, func(c *settings.Config) { c.BrokerRole = settings.AsyncMaster })
	master.user("shop", "All Topic:t", "Sub Group:g")
	slave := another(t, guarded, func(c *settings.Config) {
		c.BrokerRole, c.BrokerID, c.HAMasterAddress = settings.Slave, 1, master.Daemon.ReplicaAddr().String()
		c.NamesrvAddr = []string{master.Daemon.NamesrvAddr().String()}
	})
	shop := slave.As("shop", "secret")
	expect(t, ok, master.As("shop", "secret").Route("t").Status)
	slave.Await("the user and the topic", func() bool { return shop.Route("t").Status.Code == ok })
	shop.Send(message("t", "x"))
	c := shop.Consumer("g", "t")
	c.Ack(c.Receive("x")...)
}

func TestHeldReceiveNoticesANewMaster(t *testing.T) {
	near, far := twoMasters(t)
	result := later(near.consumer())
	near.awaitHeld(1)
	far.NewTopic("t", 1)
	far.Do(daemontest.SendRequest("t", 0, "x"))
	bodies, _ := result()
	require.Equal(t, []string{"x"}, bodies)
}
