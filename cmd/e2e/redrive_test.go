package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// dlq runs `apogee dlq` against one broker, and returns its only row.
func dlq(t *testing.T, d *harness.Daemon, args ...string) remoting.DeadLetters {
	t.Helper()
	rows := printedJSON[[]remoting.DeadLetters](shell{t, d.Namesrv}, append([]string{"dlq"}, args...)...)
	require.Len(t, rows, 1)
	return rows[0]
}

// deadLetters has a group give up on that many new messages of queue 0, and returns their bodies.
func deadLetters(broker *harness.Conn, group, topic string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint("letter-", i))
	}
	broker.Send(topic, bodies...)
	for _, failed := range broker.ReadQueue(topic, 0) {
		broker.Do(sendBackRequest(group, failed, -1))
	}
	return bodies
}

func redriveOf(broker *harness.Conn, group string) remoting.Redrive {
	var rows []remoting.DeadLetters
	broker.Do(harness.Request(remoting.ListDeadLetters, fields{"group": group})).Decode(&rows)
	return rows[0].Redrive
}

func TestRedriveReachesAPushConsumerThroughItsRetryTopic(t *testing.T) {
	t.Parallel()
	d, broker := startWithShortLevels(t)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	sent := d.Producer().Send(harness.Message(topic, "poison").WithTag("paid"))
	var mended atomic.Bool
	c := d.Consumer(harness.Subscription{Topic: topic, Group: group, Handle: func(*primitive.MessageExt) consumer.ConsumeResult {
		if mended.Load() {
			return consumer.ConsumeSuccess
		}
		return consumer.ConsumeRetryLater
	}}, consumer.WithMaxReconsumeTimes(1))
	broker.AwaitOffset(remoting.DLQPrefix+group, 0, 0)
	broker.Commit(group, remoting.RetryPrefix+group, 1) // as the client does within seconds

	require.Regexp(t, group+` +broker-a +1 `, harness.Run(t, "dlq", "list", "-n", d.Namesrv).Stdout)
	require.Regexp(t, topic+` +`+sent.MsgID+` +paid +- +2 +6 `, harness.Run(t, "dlq", "list", group, "-n", d.Namesrv).Stdout)
	mended.Store(true)
	require.EqualValues(t, 1, dlq(t, d, "redrive", group).Redrive.Sent)
	again := c.Expect("poison", "poison", "poison")[2]
	require.Equal(t, []any{topic, sent.MsgID, int32(0)}, []any{again.Topic, again.MsgId, again.ReconsumeTimes})
	require.EqualValues(t, 1, broker.End(topic, 0))

	require.Zero(t, dlq(t, d, "redrive", group).Redrive.Sent)
	require.Empty(t, dlq(t, d, "list", group).Messages)
	require.Contains(t, shell{t, d.Namesrv}.words("group", "describe", group), "Dead letters 0")
	require.Contains(t, harness.Run(t, "dlq", "redrive", "nobody", "-n", d.Namesrv).Stderr, "nobody")
	require.Contains(t, harness.Run(t, "dlq", "redrive", group, "--rate", "0", "-n", d.Namesrv).Stderr, "the rate is 1 to")
}

func TestRedriveToAGroupThatPopsIsSeenByNoOther(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	p := newPopper(t, d, 1)
	bodies := deadLetters(p.Conn, p.group, p.topic, 3)
	for _, m := range p.expect(p.pop(), bodies...) {
		p.ack(m).Expect(remoting.Success)
	}

	wire, waiting := p.wait(remoting.PopMessage, 1)
	require.EqualValues(t, 2, dlq(t, d, "redrive", p.group, "--max", "1").Waiting)
	p.expect(p.unpack(wire.Answer(waiting[0])), bodies[0])
	dlq(t, d, "redrive", p.group)
	p.Send(p.topic, "later")
	p.expect(p.pop(fields{"invisibleTime": briefly}), bodies[1], bodies[2], "later")
	p.expect(p.pop(fields{"pollTime": longPoll}), bodies[1]+"+", bodies[2]+"+", "later+")

	other := &popper{p.Conn, t, d.Broker, p.NewGroup(), p.topic}
	other.expect(other.pop(), append(bodies, "later")...)
	require.Equal(t, append(bodies, "later"), harness.Bodies(p.Do(harness.PullRequest(p.topic, 0)).Records()))
}

func TestRedriveSendsEachOnceThroughAStopAndKills(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	bodies := deadLetters(broker, group, topic, 60)

	require.Positive(t, dlq(t, d, "redrive", group, "--rate", "1", "--detach").Redrive.Left)
	stopped := dlq(t, d, "redrive", group, "--stop")
	require.Zero(t, stopped.Redrive.Left)
	require.Greater(t, stopped.Waiting, int64(30), "the rate did not hold")

	dlq(t, d, "redrive", group, "--rate", "40", "--detach")
	for range 3 {
		before := redriveOf(broker, group)
		harness.Await(t, "a step", func() bool { now := redriveOf(broker, group); return now.Sent > before.Sent || now.Left == 0 })
		d.Restart()
		broker = harness.Dial(t, d.Broker)
	}
	harness.Await(t, "the end", func() bool { return redriveOf(broker, group).Left == 0 })
	require.Equal(t, bodies, harness.Bodies(broker.ReadQueue(remoting.RetryPrefix+group, 0)))
}

func TestRedriveWaitsForItsDestination(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic, group := broker.NewTopic(1), broker.NewGroup()
	bodies := deadLetters(broker, group, topic, 2)
	broker.Do(harness.TopicRequest(remoting.RetryPrefix+group, 0))

	require.Contains(t, harness.Run(t, "dlq", "redrive", group, "-n", d.Namesrv).Stderr, "has no queue to read")
	broker.Do(harness.TopicRequest(remoting.RetryPrefix+group, 1))
	broker.AwaitOffset(remoting.RetryPrefix+group, 0, 1)
	require.Equal(t, bodies, harness.Bodies(broker.ReadQueue(remoting.RetryPrefix+group, 0)))
}

func TestRedriveHasAbandonedTransactionsCheckedAgain(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "0", "300ms", "1")
	p := dialProducer(t, d, "shop")
	var halves []halfMessage
	for _, key := range []string{"decided", "doubtful"} {
		halves = append(halves, p.send(topic, key))
		p.expectCheck(halves[len(halves)-1], "1", outcomeUnknown)
	}
	broker.AwaitOffset(catalog.AbandonedTransactionsTopic, 0, 1)
	broker.Do(halves[0].end(outcomeRollback))

	listed := dlq(t, d, "list", "--transactions")
	require.EqualValues(t, 1, listed.Waiting)
	require.Len(t, listed.Messages, 1)
	require.Equal(t, []string{topic, "shop", "doubtful"}, []string{listed.Messages[0].Topic, listed.Messages[0].Producer, listed.Messages[0].UniqueKey})
	require.NoError(t, p.Close())
	require.EqualValues(t, 1, dlq(t, d, "redrive", "--transactions").Redrive.Sent)
	d.Restart()

	require.Zero(t, dlq(t, d, "redrive", "--transactions").Redrive.Sent)
	dialProducer(t, d, "shop").heartbeat().expectCheck(halves[1], "1", outcomeCommit)
	require.Equal(t, []string{"doubtful"}, harness.Bodies(harness.Dial(t, d.Broker).ReadQueue(topic, 0)))
}
