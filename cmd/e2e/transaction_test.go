package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/transaction"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const outcomeUnknown, outcomeCommit, outcomeRollback = 0, 8, 12

// halfMessage has its key for a body.
type halfMessage struct {
	group, key string
	position   int64
}

func halfRequest(topic, group, key string, properties ...string) remoting.Command {
	return harness.SendRequest(topic, key, harness.Properties(append([]string{"TRAN_MSG", "true", "PGROUP", group, "UNIQ_KEY", key}, properties...)...))
}

func storedHalf(t *testing.T, response harness.Response, group string) halfMessage {
	_, position, err := record.ParseID(response.Expect(remoting.Success).Field("msgId"))
	require.NoError(t, err)
	return halfMessage{group, response.Field("transactionId"), position}
}

func (h halfMessage) end(outcome int, more ...fields) remoting.Command {
	return harness.Request(remoting.EndTransaction, append([]fields{{
		"producerGroup": h.group, "commitLogOffset": h.position, "tranStateTableOffset": 0, "msgId": h.key, "commitOrRollback": outcome,
	}}, more...)...)
}

// checkedProducer is a connection that the broker sends checks to.
type checkedProducer struct {
	*harness.Wire
	t     *testing.T
	group string
}

func dialProducer(t *testing.T, d *harness.Daemon, group string) checkedProducer {
	return checkedProducer{harness.DialWire(t, d.Broker), t, group}
}

func (p checkedProducer) heartbeat() checkedProducer {
	p.Answer(p.Post(harness.JSONRequest(remoting.Heartbeat, fields{"clientID": "shop-1", "producerDataSet": []fields{{"groupName": p.group}}})))
	return p
}

func (p checkedProducer) send(topic, key string, properties ...string) halfMessage {
	return storedHalf(p.t, p.Answer(p.Post(halfRequest(topic, p.group, key, properties...))), p.group)
}

// nextCheck returns the transaction, and how often it has now been checked.
func (p checkedProducer) nextCheck() (h halfMessage, times string) {
	check := p.Incoming(remoting.CheckTransactionState)
	return halfMessage{p.group, check.Field("transactionId"), check.Int("commitLogOffset")},
		string(check.Records()[0].Properties().Get(record.PropertyCheckTimes))
}

func (p checkedProducer) answer(h halfMessage, outcome int) {
	p.Answer(p.Post(h.end(outcome, fields{"fromTransactionCheck": true}))).Expect(remoting.Success)
}

func (p checkedProducer) expectCheck(h halfMessage, times string, outcome int) {
	p.t.Helper()
	checked, checkedTimes := p.nextCheck()
	require.Equal(p.t, h, checked)
	require.Equal(p.t, times, checkedTimes)
	p.answer(h, outcome)
}

func checkingDaemon(t *testing.T, timeout, interval, checks string) (*harness.Daemon, *harness.Conn, string) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"transactionTimeOut": timeout, "transactionCheckInterval": interval, "transactionCheckMax": checks})
	broker := harness.Dial(t, d.Broker)
	return d, broker, broker.NewTopic(1)
}

// byBody commits, rolls back or leaves to a check, as the body says.
type byBody struct{}

func (byBody) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return map[string]primitive.LocalTransactionState{
		"commit": primitive.CommitMessageState, "rollback": primitive.RollbackMessageState, "check": primitive.UnkonwnState,
	}[string(m.Body)]
}

func (byBody) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func TestGoProducerCommitsRollsBackAndAnswersChecks(t *testing.T) {
	d, _, topic := checkingDaemon(t, "1s", "1s", "15")
	p, err := rocketmq.NewTransactionProducer(byBody{}, d.ProducerOptions()...)
	require.NoError(t, err)
	require.NoError(t, p.Start())
	defer func() { _ = p.Shutdown() }()

	for _, body := range []string{"rollback", "commit", "check"} {
		_, err := p.SendMessageInTransaction(t.Context(), harness.Message(topic, body).WithTag("paid"))
		require.NoError(t, err)
	}

	for _, message := range d.Consumer(harness.Subscription{Topic: topic}).Expect("commit", "check") {
		require.Equal(t, "paid", message.GetTags())
		require.Empty(t, message.GetProperty("TRAN_MSG"))
		require.EqualValues(t, outcomeCommit, message.SysFlag&record.FlagTransaction)
	}
}

func TestFirstDecisionOnATransactionStands(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "1h", "1h", "15")
	p := dialProducer(t, d, "shop")
	paid, unpaid := p.send(topic, "paid"), p.send(topic, "unpaid")
	broker.Do(paid.end(outcomeUnknown))
	broker.Ask(paid.end(outcomeCommit, fields{"producerGroup": "other"})).Expect(remoting.IllegalOperation)
	broker.Ask(paid.end(outcomeCommit, fields{"msgId": "unpaid"})).Expect(remoting.IllegalOperation)
	broker.Ask(paid.end(outcomeCommit, fields{"commitLogOffset": paid.position + 1})).Expect(remoting.IllegalOperation)
	broker.Ask(paid.end(4)).Expect(remoting.InvalidParameter)
	require.Empty(t, broker.ReadQueue(topic, 0))

	requests := []remoting.Command{paid.end(outcomeCommit), paid.end(outcomeCommit), paid.end(outcomeRollback), unpaid.end(outcomeRollback), unpaid.end(outcomeCommit)}
	for range 2 {
		var opaques []int32
		for _, request := range requests {
			opaques = append(opaques, p.Post(request))
		}
		for i, status := range []int32{0, 0, remoting.IllegalOperation, 0, remoting.IllegalOperation} {
			p.Answer(opaques[i]).Expect(status)
		}
		d.Restart()
		p = dialProducer(t, d, "shop")
		require.Equal(t, []string{"paid"}, harness.Bodies(harness.Dial(t, d.Broker).ReadQueue(topic, 0)))
	}
}

func TestHalfMessageThatCannotBeKeptIsRefused(t *testing.T) {
	_, broker, topic := checkingDaemon(t, "1h", "1h", "15")
	batch := harness.SendRequest(topic, "", fields{"batch": true})
	batch.Body = record.BatchItem{Body: []byte("a"), Properties: record.Properties{}.With("TRAN_MSG", "true")}.Append(nil)
	for _, request := range []remoting.Command{
		batch, halfRequest(topic, "shop", "a", "DELAY", "1"), halfRequest(topic, "shop", "a", "TIMER_DELAY_MS", "10"),
		halfRequest(topic, "shop", "a", "padding", strings.Repeat("x", transaction.MaxPropertiesSize)),
	} {
		require.ErrorContains(t, broker.Ask(request).Expect(remoting.MessageIllegal).Err(), "half message")
	}
}

func TestTransactionGoesWithItsTopic(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "1h", "1h", "15")
	h := dialProducer(t, d, "shop").send(topic, "old")
	broker.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": topic}))
	broker.Do(harness.TopicRequest(topic, 1))

	broker.Ask(h.end(outcomeCommit)).Expect(remoting.IllegalOperation)
	require.Empty(t, broker.ReadQueue(topic, 0))
}

func TestSettledTransactionsAreNotCheckedAndImmunityUsesUpNoChecks(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "50ms", "50ms", "1000")
	p, immunity := dialProducer(t, d, "shop"), fmt.Sprint(leeway.Seconds())
	broker.Do(p.send(topic, "settled", record.PropertyCheckImmunity, immunity).end(outcomeCommit))
	sentAt := time.Now()
	immune := p.send(topic, "immune", record.PropertyCheckImmunity, immunity)

	checked, times := p.nextCheck()
	require.Equal(t, immune, checked)
	require.Equal(t, "1", times)
	require.GreaterOrEqual(t, time.Since(sentAt), leeway-time.Millisecond)
	broker.Ask(immune.end(outcomeRollback)).Expect(remoting.IllegalOperation)
	p.answer(immune, outcomeCommit)
	require.Equal(t, []string{"settled", "immune"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestChecksAreCountedAcrossRestartsAndOnlyWithAProducer(t *testing.T) {
	d, _, topic := checkingDaemon(t, "0", "1h", "3")
	p := dialProducer(t, d, "shop")
	h := p.send(topic, "doubtful")
	p.expectCheck(h, "1", outcomeUnknown)
	d.Options.Settings["transactionCheckInterval"] = "100ms" // only now, so that no second check comes before the kill
	d.Restart()

	// Another group's transaction goes through all of its checks while this one has no producer.
	dialProducer(t, d, "other").send(topic, "clock")
	harness.Dial(t, d.Broker).AwaitOffset(catalog.AbandonedTransactionsTopic, 0, 0)

	d.Options.Settings["transactionCheckMax"] = "1000" // so that a slow answer is still in time
	d.Restart()
	dialProducer(t, d, "shop").heartbeat().expectCheck(h, "2", outcomeCommit)
	require.Equal(t, []string{"doubtful"}, harness.Bodies(harness.Dial(t, d.Broker).ReadQueue(topic, 0)))
}

func TestAbandonedTransactionIsResumedOnce(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "0", "300ms", "2")
	p := dialProducer(t, d, "shop")
	h := p.send(topic, "doubtful")
	p.expectCheck(h, "1", outcomeUnknown)
	p.expectCheck(h, "2", outcomeUnknown)
	broker.AwaitOffset(catalog.AbandonedTransactionsTopic, 0, 0)
	d.Stop()
	d.Options.Settings["transactionCheckMax"] = "1000" // so that a slow answer is still in time
	d.Restart()

	broker = harness.Dial(t, d.Broker)
	abandoned := broker.ReadQueue(catalog.AbandonedTransactionsTopic, 0)
	require.Equal(t, []string{"doubtful"}, harness.Bodies(abandoned))
	require.Equal(t, topic, string(abandoned[0].Properties().Get("REAL_TOPIC")))
	resume := harness.Request(remoting.ResumeCheckHalfMessage, fields{"msgId": string(record.AppendID(nil, abandoned[0].StoreHost(), abandoned[0].Position()))})
	broker.Do(resume)
	broker.Ask(resume).Expect(remoting.IllegalOperation)
	dialProducer(t, d, "shop").heartbeat().expectCheck(h, "1", outcomeCommit)
	broker.Ask(resume).Expect(remoting.IllegalOperation)
	require.Equal(t, []string{"doubtful"}, harness.Bodies(broker.ReadQueue(topic, 0)))
}

func TestChecksComeNoFasterThanTheirAnswers(t *testing.T) {
	d, broker, topic := checkingDaemon(t, "0", "1h", "15")
	p := dialProducer(t, d, "shop")
	halves := make([]halfMessage, 3*transaction.MaxOpenChecks)
	for i := range halves {
		halves[i] = p.send(topic, fmt.Sprint(i))
	}
	// Another group's check shows that the broker has found all of these due.
	other := dialProducer(t, d, "other")
	other.expectCheck(other.send(topic, "later"), "1", outcomeRollback)

	// Had the first beyond the limit been checked, its check would come although it is settled now.
	broker.Do(halves[transaction.MaxOpenChecks].end(outcomeCommit))
	for i, h := range halves {
		if i != transaction.MaxOpenChecks {
			p.expectCheck(h, "1", outcomeCommit)
		}
	}
	require.EqualValues(t, len(halves), broker.End(topic, 0))
}
