package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	briefly  = 150     // ms
	forLong  = 600_000 // ms
	longPoll = 24_000  // ms: a poll that outlasts the harness's patience
)

// popper is a group on a topic.
type popper struct {
	*harness.Conn
	t            *testing.T
	address      string
	group, topic string
}

// popped is a message with the fields that name it in an ack.
type popped struct {
	body    string
	retries int32
	receipt fields
}

func newPopper(t *testing.T, d *harness.Daemon, queues int) *popper {
	conn := harness.Dial(t, d.Broker)
	return &popper{conn, t, d.Broker, conn.NewGroup(), conn.NewTopic(queues)}
}

func (p *popper) request(code int32, more ...fields) remoting.Command {
	return harness.Request(code, append([]fields{{
		"consumerGroup": p.group, "topic": p.topic, "queueId": -1, "maxMsgNums": 32,
		"invisibleTime": forLong, "pollTime": 0, "bornTime": 1, "initMode": 0,
	}}, more...)...)
}

func (p *popper) pop(more ...fields) []popped {
	p.t.Helper()
	return p.unpack(p.Ask(p.request(remoting.PopMessage, more...)))
}

func (p *popper) unpack(response harness.Response) (all []popped) {
	p.t.Helper()
	if response.Code == remoting.PollingTimeout {
		return nil
	}
	for _, r := range response.Expect(remoting.Success).Records() {
		all = append(all, popped{string(r.Body()), r.ReconsumeTimes(), receiptOf(response, r.QueueID(), r.QueueOffset())})
	}
	return all
}

func receiptOf(response harness.Response, queue, offset any) fields {
	return fields{"queueId": queue, "offset": offset, "extraInfo": fmt.Sprint(offset, " ", response.Field("popTime"), " ",
		response.Field("invisibleTime"), " ", response.Field("reviveQid"), " 0 broker-a ", queue, " ", offset)}
}

// expect requires messages, each given as its body and a + for each retry.
func (p *popper) expect(got []popped, want ...string) []popped {
	p.t.Helper()
	var shown []string
	for _, m := range got {
		shown = append(shown, m.body+strings.Repeat("+", int(m.retries)))
	}
	require.Equal(p.t, want, shown)
	return got
}

func (p *popper) ack(m popped) harness.Response {
	return p.Ask(p.request(remoting.AckMessage, m.receipt))
}

func (p *popper) extend(m popped, invisible int, more ...fields) harness.Response {
	return p.Ask(p.request(remoting.ChangeInvisibleTime, append(more, m.receipt, fields{"invisibleTime": invisible})...))
}

// wait posts requests, and returns once the broker holds them all.
func (p *popper) wait(code int32, count int, more ...fields) (wire *harness.Wire, opaques []int32) {
	p.t.Helper()
	wire = harness.DialWire(p.t, p.address)
	before := p.waiting()
	for range count {
		opaques = append(opaques, wire.Post(p.request(code, append(more, fields{"pollTime": longPoll})...)))
	}
	harness.Await(p.t, "the requests to wait", func() bool { return p.waiting() == before+count })
	return wire, opaques
}

func (p *popper) waiting() int {
	return int(p.Do(p.request(remoting.PollingInfo)).Int("pollingNum"))
}

func TestPopReturnsOnlyWhatIsNotAcked(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a", "b", "c")

	start := time.Now()
	got := p.expect(p.pop(fields{"invisibleTime": 1000}), "a", "b", "c")
	p.ack(got[0]).Expect(remoting.Success)
	p.ack(got[2]).Expect(remoting.Success)
	p.ack(got[2]).Expect(remoting.Success)
	require.EqualValues(t, 1, p.Committed(p.group, p.topic))

	again := p.expect(p.pop(fields{"pollTime": longPoll}), "b+")
	require.GreaterOrEqual(t, time.Since(start), 999*time.Millisecond)
	p.extend(got[1], forLong).Expect(remoting.NoMessage) // it is somebody else's now
	p.ack(again[0]).Expect(remoting.Success)
	p.extend(again[0], 0).Expect(remoting.NoMessage)
	p.expect(p.pop(fields{"pollTime": briefly}))
	require.EqualValues(t, 3, p.Committed(p.group, p.topic))
}

func TestPopExtensions(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a", "b")
	got := p.expect(p.pop(), "a", "b")

	p.extend(got[0], 1000).Expect(remoting.Success)
	p.ack(got[0]).Expect(remoting.Success) // with the handle from before

	wire, waiting := p.wait(remoting.PopMessage, 1)
	renewed := popped{receipt: receiptOf(p.extend(got[1], forLong).Expect(remoting.Success), 0, 1)}
	p.extend(renewed, 0, fields{"suspend": true}).Expect(remoting.Success)
	again := p.expect(p.unpack(wire.Answer(waiting[0])), "b")
	p.extend(again[0], 0).Expect(remoting.Success)
	p.expect(p.pop(), "b+")
	p.expect(p.pop(fields{"pollTime": 1200}))
}

func TestOrderedPop(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a", "b", "c")
	attempt := func(id string) fields { return fields{"order": true, "attemptId": id, "maxMsgNums": 2} }

	p.expect(p.pop(attempt("1")), "a", "b")
	p.expect(p.pop(attempt("2")))
	lost := p.expect(p.pop(attempt("1"), fields{"invisibleTime": briefly}), "a", "b")
	got := p.expect(p.pop(attempt("3"), fields{"pollTime": longPoll}), "a+", "b+")
	p.ack(lost[0]).Expect(remoting.NoMessage)

	wire, waiting := p.wait(remoting.PopMessage, 1, attempt("4"))
	p.ack(got[1]).Expect(remoting.Success)
	p.expect(p.pop(attempt("5")))
	p.ack(got[0]).Expect(remoting.Success)
	p.expect(p.unpack(wire.Answer(waiting[0])), "c")
}

func TestEachNewMessageEndsOneWaitingPop(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	p := newPopper(t, d, 4)
	gone, _ := p.wait(remoting.PopMessage, 1)
	require.NoError(t, gone.Close())
	harness.Await(t, "the closed connection's pop to go", func() bool { return p.pop() == nil && p.waiting() == 0 })
	wire, waiting := p.wait(remoting.PopMessage, 500)

	for i, body := range []string{"a", "b", "c"} {
		p.Do(harness.SendRequest(p.topic, body, fields{"queueId": i}))
		p.expect(p.unpack(wire.Answer(waiting[i])), body)
	}
	require.Equal(t, 497, p.waiting())

	d.Stop()
	for _, opaque := range waiting[3:] {
		wire.Answer(opaque).Expect(remoting.PollingTimeout)
	}
}

func TestPopFiltersPeeksAndNotifies(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	paid := fields{"expType": "TAG", "exp": "paid"}
	p.Ask(p.request(remoting.PeekMessage)).Expect(remoting.PullNotFound)
	sendTagged(p.Conn, p.topic, "new")
	require.Equal(t, "false", p.Do(p.request(remoting.Notification, paid)).Field("hasMsg"))

	wire, waiting := p.wait(remoting.Notification, 2, paid)
	sendTagged(p.Conn, p.topic, "paid", "new")
	for _, opaque := range waiting {
		require.Equal(t, "true", wire.Answer(opaque).Field("hasMsg"))
	}
	require.Equal(t, []string{"new", "paid", "new"}, harness.Bodies(p.Do(p.request(remoting.PeekMessage)).Records()))

	p.ack(p.expect(p.pop(paid), "paid")[0]).Expect(remoting.Success)
	require.EqualValues(t, 3, p.Committed(p.group, p.topic))
}

func TestPopAndPullShareTheOffset(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a", "b", "c", "d")
	p.Ask(harness.PullRequest(p.topic, 1, fields{"consumerGroup": p.group, "sysFlag": harness.PullCarriesFilter | harness.PullCommits, "commitOffset": 1}))
	got := p.expect(p.pop(fields{"maxMsgNums": 2, "invisibleTime": 1}), "b", "c")

	p.Commit(p.group, p.topic, 3)
	p.expect(p.pop(), "d")
	p.Commit(p.group, p.topic, 0)
	p.ack(got[0]).Expect(remoting.NoMessage)
	p.expect(p.pop(), "a", "b", "c", "d")
}

func TestResetForgetsWhatWasPopped(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a", "b")
	old := p.expect(p.pop(), "a", "b")
	p.ack(old[1]).Expect(remoting.Success)
	wire, waiting := p.wait(remoting.PopMessage, 1)

	p.Do(harness.Request(remoting.ResetOffset, fields{"topic": p.topic, "group": p.group, "timestamp": 0, "isForce": true}))

	p.expect(p.unpack(wire.Answer(waiting[0])), "a", "b")
	p.ack(old[0]).Expect(remoting.NoMessage)
}

func TestPopBySQL(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	for i := range 300 {
		p.Do(harness.SendRequest(p.topic, fmt.Sprint(i), harness.Properties("n", fmt.Sprint(i))))
	}
	rare := fields{"expType": "SQL92", "exp": "n > 296", "maxMsgNums": 2}
	p.expect(p.pop(rare), "297", "298")
	p.expect(p.pop(rare), "299")
	require.EqualValues(t, 297, p.Committed(p.group, p.topic))
}

func TestPopStateDiesWithItsTopicOrGroup(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "old")
	old := p.expect(p.pop(), "old")[0]

	p.Do(harness.Request(remoting.DeleteTopicInBroker, fields{"topic": p.topic}))
	p.ack(old).Expect(remoting.TopicNotExist)
	p.Do(harness.TopicRequest(p.topic, 1))
	p.Send(p.topic, "new")
	first := p.expect(p.pop(), "new")[0]
	p.ack(old).Expect(remoting.NoMessage)

	p.Do(harness.Request(remoting.DeleteGroup, fields{"groupName": p.group, "cleanOffset": true}))
	p.expect(p.pop(), "new")
	p.ack(first).Expect(remoting.NoMessage)
}

func TestPopSurvivesAKill(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	p := newPopper(t, d, 1)
	p.Send(p.topic, "acked", "back", "hidden")
	got := p.pop()
	p.ack(got[0]).Expect(remoting.Success)
	p.extend(got[1], briefly).Expect(remoting.Success)

	d.Restart()
	p.Conn = harness.Dial(t, d.Broker)
	p.expect(p.pop(fields{"pollTime": longPoll}), "back+")
	p.ack(got[2]).Expect(remoting.Success)
}

func TestPopPassesOverWhatARepairRemoved(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	p := newPopper(t, d, 1)
	p.Send(p.topic, "doomed 0", "a", "doomed 2", "b", "doomed 4", "doomed 5", "c", "doomed 7")
	p.pop(fields{"maxMsgNums": 5, "invisibleTime": 1, "order": true})
	d.Stop()

	segment := filepath.Join(d.Options.Store, "commitlog", "00000000000000000000")
	log, err := os.ReadFile(segment)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(segment, bytes.ReplaceAll(log, []byte("doomed"), []byte("broken")), 0o600))
	output, err := exec.CommandContext(t.Context(), harness.Binary(t), "store", "repair", d.Options.Store).CombinedOutput()
	require.NoError(t, err, "%s", output)
	d.Restart()

	p.Conn = harness.Dial(t, d.Broker)
	for _, want := range [][]string{{"a+", "b+"}, {"c"}} {
		for _, m := range p.expect(p.pop(fields{"order": true}), want...) {
			p.ack(m).Expect(remoting.Success)
		}
	}
	p.Send(p.topic, "d")
	p.ack(p.expect(p.pop(fields{"order": true}), "d")[0]).Expect(remoting.Success)
	require.Equal(t, p.End(p.topic, 0), p.Committed(p.group, p.topic))
}

func TestPopByPriority(t *testing.T) {
	t.Parallel()
	for ascending, want := range map[string][]string{"true": {"99", "2", "1", "0"}, "false": {"0", "1", "99", "2"}} {
		p := newPopper(t, harness.StartWith(t, harness.Settings{"priorityOrderAsc": ascending}), 3)
		p.Do(harness.TopicRequest(p.topic, 3, fields{"attributes": "+message.type=PRIORITY"}))
		for _, level := range []string{"1", "99", "0", "2"} {
			p.Store(harness.SendRequest(p.topic, level, harness.Properties("_SYS_MSG_PRIORITY_", level)))
		}
		p.expect(append(p.pop(fields{"maxMsgNums": 1}), p.pop()...), want...)

		p.Ask(harness.SendRequest(p.topic, "x", harness.Properties("_SYS_MSG_PRIORITY_", "high"))).Expect(remoting.MessageIllegal)
		ordered := p.Store(harness.SendRequest(p.topic, "x", harness.Properties("_SYS_MSG_PRIORITY_", "2", "__SHARDINGKEY", "k")))
		require.Zero(t, ordered.Int("queueId"))
	}
}

func TestPopRefusesBadRequests(t *testing.T) {
	t.Parallel()
	p := newPopper(t, harness.Start(t), 1)
	p.Send(p.topic, "a")
	receipt := p.pop()[0].receipt
	for _, c := range []struct {
		code, status int32
		change       fields
	}{
		{remoting.PopMessage, remoting.InvalidParameter, fields{"maxMsgNums": 33}},
		{remoting.PopMessage, remoting.InvalidParameter, fields{"invisibleTime": 0}},
		{remoting.PopMessage, remoting.InvalidParameter, fields{"invisibleTime": int64(1) << 62}},
		{remoting.PopMessage, remoting.InvalidParameter, fields{"queueId": 1}},
		{remoting.PopMessage, remoting.InvalidParameter, fields{"attemptId": strings.Repeat("x", 257)}},
		{remoting.PopMessage, remoting.TopicNotExist, fields{"topic": "none"}},
		{remoting.PopMessage, remoting.SubscriptionParseFailed, fields{"exp": "||"}},
		{remoting.AckMessage, remoting.NoMessage, fields{"offset": 1}},
		{remoting.AckMessage, remoting.NoMessage, fields{"consumerGroup": "other"}},
		{remoting.AckMessage, remoting.MessageIllegal, fields{"queueId": 1}},
		{remoting.AckMessage, remoting.InvalidParameter, fields{"extraInfo": "0 1"}},
		{remoting.ChangeInvisibleTime, remoting.InvalidParameter, fields{"invisibleTime": -1}},
		{remoting.BatchAckMessage, remoting.InvalidParameter, nil},
	} {
		response := p.Ask(p.request(c.code, receipt, c.change))
		require.Equal(t, c.status, response.Code, "request %d with %v: %s", c.code, c.change, response.Remark)
	}
	require.Zero(t, p.Committed(p.group, p.topic))
}

func TestBrokerAssignsQueues(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	p := newPopper(t, d, 5)
	assigned := func(client, strategy string) (shown []string) {
		var body remoting.Assignments
		p.Do(harness.JSONRequest(remoting.QueryAssignment, remoting.AssignmentQuery{
			Topic: p.topic, Group: p.group, ClientID: client, Strategy: strategy, MessageModel: "CLUSTERING",
		})).Decode(&body)
		for _, a := range body.Queues {
			shown = append(shown, fmt.Sprint(a.Mode, a.Queue.QueueID))
		}
		return shown
	}
	setMode := func(topic string, share int32) harness.Response {
		return p.Ask(harness.JSONRequest(remoting.SetMessageRequestMode, remoting.RequestMode{Topic: topic, Group: p.group, Mode: "POP", Share: share}))
	}
	for _, id := range []string{"a", "b", "c"} {
		harness.Dial(t, d.Broker).Do(harness.Member{ClientID: id, Group: p.group, Topic: p.topic}.Heartbeat())
	}

	require.Equal(t, []string{"PULL2", "PULL3"}, assigned("b", "AVG"))
	require.Equal(t, []string{"PULL1", "PULL4"}, assigned("b", "AVG_BY_CIRCLE"))
	require.Nil(t, assigned("stranger", "AVG"))
	setMode(p.topic, 1).Expect(remoting.Success)
	require.Equal(t, []string{"POP0", "POP1", "POP4"}, assigned("c", "AVG"))
	setMode(p.topic, 0).Expect(remoting.Success)
	require.Equal(t, []string{"POP-1"}, assigned("c", "AVG"))
	setMode("%RETRY%"+p.group, 0).Expect(remoting.NoPermission)
}
