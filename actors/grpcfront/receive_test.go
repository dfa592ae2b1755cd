package grpcfront_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestMessageComesBackUntilItIsAcknowledgedInTime(t *testing.T) {
	r := start(t)
	c := r.consumer()
	r.Send(message("t", "x"))
	c.Invisible = 20 * time.Millisecond
	late := c.Receive("x")[0]
	c.Invisible = time.Minute
	again := c.Receive("x")[0]
	require.Equal(t, []int{1, 2}, []int{attempt(late), attempt(again)})

	time.Sleep(time.Millisecond) // a handle lasts through the millisecond in which its message comes back
	response := grpctest.Do(r.Client, r.AckMessage, c.AckRequest(late, again, message("t", "without a handle")))
	expect(t, mqv2.Code_MULTIPLE_RESULTS, response.Status)
	for i, want := range []mqv2.Code{mqv2.Code_INVALID_RECEIPT_HANDLE, ok, mqv2.Code_INVALID_RECEIPT_HANDLE} {
		expect(t, want, response.Entries[i].Status)
	}
	require.Contains(t, response.Entries[0].Status.Message, "INVALID_RECEIPT_HANDLE")
	expect(t, mqv2.Code_INVALID_RECEIPT_HANDLE, c.Hide(again, 0, false))
	expect(t, mqv2.Code_INVALID_RECEIPT_HANDLE, grpctest.Do(r.Client, r.AckMessage, r.Consumer("other", "t").AckRequest(again)).Status)
	c.Nothing(0)
}

func TestChangedInvisibleTimeCountsFromNow(t *testing.T) {
	r := start(t)
	c := r.consumer()
	r.Send(message("t", "x"))
	expect(t, ok, c.Hide(c.Receive("x")[0], 0, true))
	m := c.Receive("x")[0]
	require.Equal(t, 1, attempt(m), "a suspended delivery uses up no attempt")
	expect(t, ok, c.Hide(m, 0, false))
	m = c.Receive("x")[0]
	require.Equal(t, 2, attempt(m))
	expect(t, mqv2.Code_ILLEGAL_INVISIBLE_TIME, c.Hide(m, 13*time.Hour, false))
	expect(t, ok, c.Hide(m, time.Hour, false))
	c.Ack(m)
}

func TestReceiveKeepsToRocketMQsLimits(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.GRPCMinInvisible = settings.Default().GRPCMinInvisible })
	c := r.consumer()
	began := time.Now()
	c.Nothing(200 * time.Millisecond)
	require.GreaterOrEqual(t, time.Since(began), 200*time.Millisecond)

	r.Send(slices.Repeat([]*mqv2.Message{message("t", "x")}, 40)...)
	require.Len(t, c.Receive(), 32)
	for want, invisible := range map[string]time.Duration{"too small": 10*time.Second - 1, "too large": 12*time.Hour + 1} {
		c.Invisible = invisible
		_, status := c.Poll(0, mqv2.Code_ILLEGAL_INVISIBLE_TIME)
		require.Contains(t, status.Message, "the invisibleTime is "+want)
	}
	r.Consumer("no group", "t").Poll(0, mqv2.Code_ILLEGAL_CONSUMER_GROUP)
}

func TestFiltersChooseByTagOrByProperty(t *testing.T) {
	r := start(t)
	r.NewTopic("t", 1)
	for i, tag := range []string{"a", "b", "c"} {
		m := message("t", tag, func(p *mqv2.SystemProperties) { p.Tag = &tag })
		m.UserProperties = map[string]string{"n": fmt.Sprint(i)}
		r.Send(m)
	}
	byTag, bySQL := r.Consumer("tags", "t"), r.Consumer("sql", "t")
	byTag.Filter = &mqv2.FilterExpression{Type: mqv2.FilterType_TAG, Expression: "a || c"}
	byTag.Receive("a", "c")
	bySQL.Filter = &mqv2.FilterExpression{Type: mqv2.FilterType_SQL, Expression: "n >"}
	bySQL.Poll(time.Minute, mqv2.Code_ILLEGAL_FILTER_EXPRESSION)
	bySQL.Filter.Expression = "n > 0"
	bySQL.Receive("b", "c")
}

func TestHeldReceiveEndsWithAMessageItsCallerOrTheServer(t *testing.T) {
	r := start(t)
	c, leaver := r.consumer(), r.dial().Consumer("g", "t")
	left := later(leaver)
	r.awaitHeld(1)
	require.NoError(t, leaver.Conn.Close())
	left()
	r.awaitHeld(0)

	result := later(c)
	r.awaitHeld(1)
	r.Send(message("t", "x"))
	bodies, _ := result()
	require.Equal(t, []string{"x"}, bodies)

	c.Join()
	result = later(c)
	r.awaitHeld(1)
	require.NoError(t, r.Daemon.Close())
	_, status := result()
	expect(t, mqv2.Code_MESSAGE_NOT_FOUND, status)
}

func TestOrderedGroupGetsNothingPastAnUnacknowledgedMessage(t *testing.T) {
	r := start(t)
	r.typedTopic("t", "FIFO", 4)
	r.group("g", `"consumeMessageOrderly":true`)
	c := r.Consumer("g", "t")
	require.True(t, c.Join().Answer.GetSettings().GetSubscription().GetFifo())
	for _, body := range []string{"1", "2", "3"} {
		r.Send(message("t", body, grpctest.InGroup("order-7")))
	}
	c.Batch, c.AttemptID = 2, new("lost answer")
	c.Receive("1", "2")
	batch := c.Receive("1", "2")
	c.AttemptID = nil
	c.Nothing(0)

	c.Ack(batch...)
	r.Send(message("t", "4", grpctest.InGroup("order-7")))
	batch = c.Receive("3", "4")
	c.Ack(batch[1])
	expect(t, ok, c.Hide(batch[0], time.Millisecond, false))
	c.Receive("3", "4") // whole, although its second message was acknowledged
}

func TestEachMessageGroupStaysInOrderAmongCompetingConsumers(t *testing.T) {
	const groups, each = 8, 20
	r := start(t)
	r.NewTopic("t", 4)
	r.group("g", `"consumeMessageOrderly":true`)
	for n := range each {
		var batch []*mqv2.Message
		for g := range groups {
			batch = append(batch, message("t", fmt.Sprint(n), grpctest.InGroup(fmt.Sprint("group-", g))))
		}
		r.Send(batch...)
	}
	consumers := []*grpctest.Consumer{r.Consumer("g", "t"), r.dial().Consumer("g", "t")}
	next, queues, done := map[string]int{}, map[int32]bool{}, 0
	for done < groups*each {
		var held [2][]*mqv2.Message
		for i, c := range consumers {
			c.Batch = 7
			held[i], _, _ = c.TryReceive(0)
		}
		require.NotEmpty(t, held[0])
		for _, i := range []int{1, 0} { // the later receive is worked on first
			for _, m := range held[i] {
				group := m.SystemProperties.GetMessageGroup()
				require.Equal(t, fmt.Sprint(next[group]), string(m.Body), group)
				next[group]++
				queues[m.SystemProperties.QueueId], done = true, done+1
			}
			if len(held[i]) > 0 {
				consumers[i].Ack(held[i]...)
			}
		}
	}
	require.Greater(t, len(queues), 1)
}

func TestPushConsumersShareEveryQueue(t *testing.T) {
	r := start(t)
	r.NewTopic("t", 3)
	r.group("ordered", `"consumeMessageOrderly":true`)
	for group, want := range map[string][]int32{"new": {-1}, "ordered": {0, 1, 2}} {
		var ids []int32
		for _, a := range grpctest.Do(r.Client, r.QueryAssignment, &mqv2.QueryAssignmentRequest{Topic: named("t"), Group: named(group), Endpoints: grpctest.Endpoints()}).Assignments {
			ids = append(ids, a.MessageQueue.Id)
		}
		require.Equal(t, want, ids)
	}
}

func TestMessageBecomesADeadLetterOnceWhenItsAttemptsRunOutOrItsConsumerGivesUp(t *testing.T) {
	r := start(t)
	c := r.consumer()
	r.group("g", `"retryMaxTimes":1`)
	r.Send(message("t", "exhausted"))
	for range 2 {
		expect(t, ok, c.Hide(c.Receive("exhausted")[0], 0, false))
	}
	c.Nothing(0)
	id := r.Send(message("t", "given up")).MessageId
	m := c.Receive("given up")[0]
	expect(t, ok, c.GiveUp(m))
	expect(t, ok, c.GiveUp(m))

	origin := r.Consumer("operator", "%DLQ%g").Receive("exhausted", "given up")[1].SystemProperties.DeadLetterQueue
	require.Equal(t, []string{"t", id}, []string{origin.Topic, origin.MessageId})
}

func TestConsumerIsGivenItsGroupsRetryPolicy(t *testing.T) {
	r := start(t)
	r.NewTopic("t", 1)
	r.group("listed", `"retryMaxTimes":2,"groupRetryPolicy":{"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[1500]}}`)
	r.group("growing", `"groupRetryPolicy":{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":100,"multiplier":3}}`)
	policy := func(group string) *mqv2.RetryPolicy {
		return r.dial().Consumer(group, "t").Join().Answer.GetSettings().BackoffPolicy
	}

	usual, listed, growing := policy("new"), policy("listed"), policy("growing").GetExponentialBackoff()
	require.Equal(t, []int32{17, 3}, []int32{usual.MaxAttempts, listed.MaxAttempts})
	require.Len(t, usual.GetCustomizedBackoff().Next, 18)
	require.Equal(t, 1500*time.Millisecond, listed.GetCustomizedBackoff().Next[0].AsDuration())
	require.Equal(t, []any{100 * time.Millisecond, 2 * time.Hour, float32(3)}, []any{growing.Initial.AsDuration(), growing.Max.AsDuration(), growing.Multiplier})
}

func TestPushConsumerKeepsItsMessagesWhileItIsConnected(t *testing.T) {
	const invisible = 8 * time.Second // a renewal may be late by half of it
	r := another(t, func(c *settings.Config) { c.GRPCRenewInvisible = invisible })
	other, holder := r.consumer(), r.dial().Consumer("g", "t")
	holder.AutoRenew = true
	holder.Join()
	r.Send(message("t", "acknowledged"), message("t", "failed"), message("t", "kept"))
	held := holder.Receive("acknowledged", "failed", "kept")
	overdue := time.Now().Add(invisible + 500*time.Millisecond)
	expect(t, ok, holder.Hide(held[1], invisible*3/4, false)) // after the first renewal, which must leave it alone

	t.Parallel() // only now, so that the time passes while other tests run
	other.Receive("failed")
	other.Nothing(max(time.Until(overdue), 0))
	holder.Ack(held[0])
}

func TestPushConsumerThatLeavesGivesItsMessagesBack(t *testing.T) {
	r := start(t)
	other := r.consumer()
	for wantAttempt, leave := range map[int]func(*grpctest.Consumer){
		1: func(c *grpctest.Consumer) {
			expect(t, ok, grpctest.Do(c.Client, c.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{Group: named("g")}).Status)
		},
		2: func(c *grpctest.Consumer) { require.NoError(t, c.Conn.Close()) },
	} {
		holder := r.dial().Consumer("g", "t")
		holder.AutoRenew = true
		holder.Join()
		r.Send(message("t", "x"))
		holder.Receive("x")
		leave(holder)
		require.Equal(t, wantAttempt, attempt(other.Receive("x")[0]))
		require.Empty(t, r.members(remoting.GetConsumerConnections, "g"))
	}
}

func TestOperatorsSeeAndQuestionClients(t *testing.T) {
	r := start(t)
	c, producer := r.consumer(), r.dial()
	producer.GreetAsProducer("t")
	require.Equal(t, producer.ID, r.members(remoting.GetProducerConnections, "t")[0].ClientID)
	stream := c.Join()
	expect(t, ok, grpctest.Do(r.Client, r.Heartbeat, &mqv2.HeartbeatRequest{Group: named("g"), ClientType: mqv2.ClientType_PUSH_CONSUMER}).Status)
	member := r.members(remoting.GetConsumerConnections, "g")[0]
	require.Equal(t, []string{c.ID, "PYTHON"}, []string{member.ClientID, member.Language})

	r.Send(message("t", "x"))
	c.Ack(c.Receive("x")...)
	require.Contains(t, string(r.Do(request(remoting.GetConsumeStats, "consumerGroup", "g")).Body), `"consumerOffset":1`)
	requireStacks(t, r, stream, c.ID)
}

// requireStacks has a broker ask a consumer for its threads.
func requireStacks(t *testing.T, r rig, stream grpctest.Stream, clientID string) {
	go func() {
		question, _ := stream.Recv()
		_ = stream.Send(&mqv2.TelemetryCommand{Command: &mqv2.TelemetryCommand_ThreadStackTrace{
			ThreadStackTrace: &mqv2.ThreadStackTrace{Nonce: question.GetPrintThreadStackTraceCommand().GetNonce(), ThreadStackTrace: new("at main")},
		}})
	}()
	info := string(r.Do(request(remoting.GetConsumerRunningInfo, "consumerGroup", "g", "clientId", clientID, "jstackEnable", true)).Body)
	require.True(t, strings.Contains(info, `"jstack":"at main"`) && strings.Contains(info, `"topic":"t"`), info)
}
