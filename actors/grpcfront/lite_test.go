package grpcfront_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	operator "github.com/apogee-mq/apogee/netio/admin"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	addLite     = mqv2.LiteSubscriptionAction_PARTIAL_ADD
	removeLite  = mqv2.LiteSubscriptionAction_PARTIAL_REMOVE
	replaceLite = mqv2.LiteSubscriptionAction_COMPLETE_ADD
)

// withLite makes the parent t and the group g, whose further attributes are each a key and a value.
func (r rig) withLite(attributes ...string) rig {
	r.typedTopic("t", "LITE", 2)
	list := `"+lite.bind.topic":"t"`
	for pair := range slices.Chunk(attributes, 2) {
		list += fmt.Sprintf(",%q:%q", pair[0], pair[1])
	}
	r.group("g", `"retryMaxTimes":2,"attributes":{`+list+"}")
	return r
}

func (r rig) liteConsumer(names ...string) (*grpctest.Consumer, grpctest.Stream) {
	c := r.dial().Consumer("g", "t")
	stream := c.JoinLite()
	expect(r.t, ok, stream.Answer.Status)
	if len(names) > 0 {
		c.Subscribe(names...)
	}
	return c, stream
}

// sendLite sends each body to the lite topic that its first letter names.
func (r rig) sendLite(bodies ...string) {
	for _, body := range bodies {
		r.Send(message("t", body, grpctest.InLite(body[:1])))
	}
}

func tool[T any](r rig, code int32, fields ...any) (info T) {
	require.NoError(r.t, remoting.DecodeBody(r.Do(request(code, fields...)).Body, &info))
	return info
}

func (r rig) liteCensus() remoting.BrokerLiteInfo {
	return tool[remoting.BrokerLiteInfo](r, remoting.GetBrokerLiteInfo)
}

func TestLiteTopicWaitsForItsAckWhileOthersGoOn(t *testing.T) {
	r := start(t).withLite()
	r.sendLite("a1", "x1", "a2")
	c, stream := r.liteConsumer("a", "b")
	require.EqualValues(t, 2000, stream.Answer.GetSettings().GetSubscription().GetLiteSubscriptionQuota())
	first := c.Receive("a1", "a2")
	system := first[1].SystemProperties
	require.Equal(t, []any{"a", int32(0), int64(1)}, []any{system.GetLiteTopic(), system.QueueId, system.GetQueueOffset()})

	held := later(c)
	r.sendLite("a3", "x2", "b1")
	bodies, _ := held()
	require.Equal(t, []string{"b1"}, bodies)
	c.Ack(first[0])
	c.Nothing(0)
	held = later(c)
	c.Ack(first[1])
	bodies, _ = held()
	require.Equal(t, []string{"a3"}, bodies)
	c.Ack(first...)
	require.Len(t, append(r.ReadQueue("t", 0), r.ReadQueue("t", 1)...), 6)
}

func TestLiteMessageComesBackInPlaceUntilItIsSetAside(t *testing.T) {
	r := start(t).withLite()
	c, _ := r.liteConsumer("a")
	r.sendLite("a1", "a2", "a3")
	c.Batch, c.AttemptID = 1, new("lost reply")
	c.Receive("a1")
	m := c.Receive("a1")[0]
	c.AttemptID = nil
	expect(t, ok, c.Hide(m, time.Millisecond, true))
	c.Invisible = 5 * time.Millisecond
	for want := 1; want <= 3; want++ {
		require.Equal(t, want, attempt(c.Receive("a1")[0]))
	}
	c.Invisible = time.Minute
	expect(t, ok, c.GiveUp(c.Receive("a2")[0]))
	c.Receive("a3")
	require.Len(t, r.ReadQueue("%DLQ%g", 0), 2)
}

func TestSharedLiteTopicsKeepTheirOrderAmongManyClients(t *testing.T) {
	const each = 20
	r, names := start(t).withLite(), strings.Split("abcdefgh", "")
	var mu sync.Mutex
	got, total := map[string][]string{}, 0
	var clients sync.WaitGroup
	for range 4 {
		c, _ := r.liteConsumer(names...)
		c.Batch = 3
		clients.Go(func() {
			for done := false; !done && c.Ctx.Err() == nil; {
				messages, _, err := c.TryReceive(50 * time.Millisecond)
				mu.Lock()
				for _, m := range messages {
					got[string(m.Body[:1])], total = append(got[string(m.Body[:1])], string(m.Body)), total+1
				}
				done = !assert.NoError(t, err) || total >= each*len(names)
				if mu.Unlock(); len(messages) > 0 {
					_, err = c.AckMessage(c.Ctx, c.AckRequest(messages...))
					assert.NoError(t, err)
				}
			}
		})
	}
	want := map[string][]string{}
	for i := range each {
		var batch []*mqv2.Message
		for _, name := range names {
			batch, want[name] = append(batch, message("t", fmt.Sprint(name, i), grpctest.InLite(name))), append(want[name], fmt.Sprint(name, i))
		}
		r.Send(batch...)
	}
	clients.Wait()
	require.Equal(t, want, got)
}

func TestExclusiveLiteTopicGoesToItsNewestSubscriber(t *testing.T) {
	for rewind, want := range map[string][]string{"false": {"a2"}, "true": {"a1", "a2"}} {
		t.Run(rewind, func(t *testing.T) {
			r := start(t).withLite("lite.sub.model", "Exclusive", "lite.sub.reset.offset.exclusive", rewind)
			old, told := r.liteConsumer("a", "b")
			r.sendLite("a1")
			old.Ack(old.Receive("a1")...)
			newest, _ := r.liteConsumer("a")
			require.Equal(t, "a", told.Next().GetNotifyUnsubscribeLiteCommand().GetLiteTopic())
			expect(t, ok, old.Sync(replaceLite, nil, "a", "b"))
			require.Equal(t, "a", told.Next().GetNotifyUnsubscribeLiteCommand().GetLiteTopic())
			r.sendLite("a2", "b1")
			old.Receive("b1")
			newest.Receive(want...)
		})
	}
}

func TestSubscriptionMovesTheGroupAsItsOptionSays(t *testing.T) {
	r := start(t).withLite()
	c, _ := r.liteConsumer()
	r.sendLite("a0", "a1", "a2", "a3")
	for _, step := range []struct {
		option *mqv2.OffsetOption
		want   []string
	}{
		{&mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_TailN{TailN: 1}}, []string{"a3"}},
		{nil, nil},
		{&mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_TailN{TailN: 2}}, []string{"a2", "a3"}},
		{&mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_Offset{Offset: 1}}, []string{"a1", "a2", "a3"}},
		{&mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_Timestamp{Timestamp: 1}}, []string{"a0", "a1", "a2", "a3"}},
		{&mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_Policy_{Policy: mqv2.OffsetOption_MIN}}, []string{"a0", "a1", "a2", "a3"}},
	} {
		if expect(t, ok, c.Sync(addLite, step.option, "a")); step.want != nil {
			c.Ack(c.Receive(step.want...)...)
		}
		c.Nothing(0)
		expect(t, ok, c.Sync(removeLite, nil, "a"))
	}
	r.sendLite("a4")
	c.Nothing(0)
	expect(t, ok, c.Sync(addLite, &mqv2.OffsetOption{OffsetType: &mqv2.OffsetOption_Policy_{Policy: mqv2.OffsetOption_MAX}}, "a"))
	r.sendLite("a5")
	c.Ack(c.Receive("a5")...)

	r.withLite("lite.sub.reset.offset.unsubscribe", "true")
	expect(t, ok, c.Sync(removeLite, nil, "a"))
	c.Subscribe("a")
	require.Len(t, c.Receive(), 6)
}

func TestWildcardGroupGetsEveryLiteTopic(t *testing.T) {
	r := start(t).withLite("lite.sub.wildcard", "true")
	r.sendLite("a1")
	c, _ := r.liteConsumer()
	expect(t, mqv2.Code_BAD_REQUEST, c.Sync(addLite, nil, "a"))
	c.Receive("a1")
	r.Do(daemontest.SendRequest("t", 0, "in no lite topic"))
	r.Do(daemontest.SendRequest("t", 0, "delayed", remoting.PropertyLiteTopic, "b", "TIMER_DELAY_MS", "20"))
	other, _ := r.liteConsumer()
	other.Receive("delayed")
}

func TestLiteRefusalsHaveTheirCodes(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.MaxLiteTopics, c.MaxLiteSubscriptions = 1, 3 }).withLite("lite.sub.client.quota", "2")
	r.typedTopic("other", "LITE", 1)
	r.NewTopic("plain", 1)
	r.sendLite("a1", "a2")
	expect(t, mqv2.Code_LITE_TOPIC_QUOTA_EXCEEDED, r.Offer(message("t", "x", grpctest.InLite("b"))).Status)
	expect(t, mqv2.Code_BAD_REQUEST, r.Offer(message("plain", "x", grpctest.InLite("a"))).Status)
	c, _ := r.liteConsumer("a", "b")
	for _, name := range []string{"", "*", "a b", strings.Repeat("n", 65)} {
		expect(t, mqv2.Code_ILLEGAL_LITE_TOPIC, r.Offer(message("t", "x", grpctest.InLite(name))).Status)
		expect(t, mqv2.Code_ILLEGAL_LITE_TOPIC, c.Sync(replaceLite, nil, name))
	}
	for _, properties := range [][]string{{remoting.PropertyLiteTopic, "a$b"}, {"INNER_MULTI_DISPATCH", "%LMQ%a"}} {
		require.EqualValues(t, remoting.MessageIllegal, r.Ask(daemontest.SendRequest("t", 0, "x", properties...)).Code)
	}
	expect(t, mqv2.Code_LITE_SUBSCRIPTION_QUOTA_EXCEEDED, c.Sync(addLite, nil, "c"))
	expect(t, mqv2.Code_LITE_SUBSCRIPTION_QUOTA_EXCEEDED, r.dial().Consumer("g", "t").Sync(addLite, nil, "c", "d"))
	expect(t, mqv2.Code_ILLEGAL_CONSUMER_GROUP, r.dial().Consumer("g", "t").Join().Answer.Status)
	expect(t, mqv2.Code_ILLEGAL_CONSUMER_GROUP, r.dial().Consumer("unbound", "t").JoinLite().Answer.Status)
	expect(t, mqv2.Code_ILLEGAL_TOPIC, r.dial().Consumer("g", "other").JoinLite().Answer.Status)
	expect(t, mqv2.Code_ILLEGAL_TOPIC, r.dial().Consumer("g", "other").Sync(addLite, nil, "a"))

	r.group("g", `"attributes":{"-lite.bind.topic":""}`)
	c.Poll(0, mqv2.Code_ILLEGAL_CONSUMER_GROUP)
}

func TestLiteSubscriptionNeedsTheRightToConsume(t *testing.T) {
	r := start(t, guarded)
	r.user("producer", "Pub Topic:t", "Sub Group:g")
	expect(t, mqv2.Code_UNAUTHORIZED, r.Consumer("g", "t").Sync(addLite, nil, "a"))
	expect(t, mqv2.Code_UNAUTHORIZED, r.As("producer", "secret").Consumer("g", "t").Sync(addLite, nil, "a"))
}

func TestIdleLiteTopicExpiresAndItsNamesakeInheritsNothing(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.MinLiteLifetime, c.LiteCheckInterval = 0, 10*time.Millisecond }).withLite()
	r.typedTopic("lasting", "LITE", 1)
	r.Send(message("lasting", "x", grpctest.InLite("a")))
	c, _ := r.liteConsumer("a")
	r.sendLite("a1", "a2")
	c.Batch = 1
	stale := c.Receive("a1")
	r.Do(request(remoting.UpdateTopic, "topic", "t", "readQueueNums", 2, "writeQueueNums", 2, "perm", 6, "attributes", "+lite.topic.expiration=50ms"))
	r.Await("expiry", func() bool { return r.liteCensus().Topics == 1 })
	r.Do(request(remoting.UpdateTopic, "topic", "t", "readQueueNums", 2, "writeQueueNums", 2, "perm", 6, "attributes", "-lite.topic.expiration"))
	r.sendLite("a3")
	m := c.Receive("a3")[0]
	require.Equal(t, []any{int64(0), 1}, []any{m.SystemProperties.GetQueueOffset(), attempt(m)})
	expect(t, mqv2.Code_INVALID_RECEIPT_HANDLE, grpctest.Do(c.Client, c.AckMessage, c.AckRequest(stale...)).Status)
}

func TestLiteSubscriptionsEndWithAGoodbyeOrSilence(t *testing.T) {
	r := start(t).withLite()
	leaving, _ := r.liteConsumer("a")
	r.liteConsumer("a", "b")
	grpctest.Do(leaving.Client, leaving.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{Group: named("g")})
	r.PowerLoss()
	require.Equal(t, 2, r.liteCensus().Subscriptions)
	r.Config.LiteClientExpiry, r.Config.LiteCheckInterval = 20*time.Millisecond, 10*time.Millisecond
	r.Restart()
	r.Await("the silent client's end", func() bool { return r.liteCensus().Subscriptions == 0 })
}

func TestLiteTopicsOnAnotherMasterAreServedThroughThisNode(t *testing.T) {
	near, far := twoMasters(t)
	far.withLite("lite.sub.model", "Exclusive")
	near.withLite("lite.sub.model", "Exclusive")
	expect(t, ok, near.Route("t").Status)
	homes := map[bool]string{}
	for name := range strings.SplitSeq("abcdefghijklmnop", "") {
		homes[tool[remoting.LiteTopicInfo](near, remoting.GetLiteTopicInfo, "parentTopic", "t", "liteTopic", name).AtHome] = name
	}
	here, there := homes[true], homes[false]
	c, told := near.liteConsumer(here, there)
	bystander, _ := near.liteConsumer("z")
	idle := later(bystander)
	for _, name := range []string{there, here, there} {
		held := make(chan []*mqv2.Message)
		go func() {
			messages, _, _ := c.TryReceive(grpctest.Patience)
			held <- messages
		}()
		near.sendLite(name)
		messages := <-held
		require.Equal(t, []string{name}, grpctest.Bodies(messages))
		c.Ack(messages...)
	}
	require.Equal(t, []int{1, 1}, []int{near.liteCensus().Topics, far.liteCensus().Topics})
	bystander.Subscribe(there)
	require.Equal(t, there, told.Next().GetNotifyUnsubscribeLiteCommand().GetLiteTopic())
	near.sendLite(there + "2")
	bodies, _ := idle()
	require.Equal(t, []string{there + "2"}, bodies)
	grpctest.Do(c.Client, c.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{Group: named("g")})
	require.Equal(t, 2, far.liteCensus().Subscriptions)
}

func TestToolsSeeLiteTopicsAsTheyAre(t *testing.T) {
	r := start(t).withLite()
	r.sendLite("a1", "a2", "a3", "b1", "b2", "b3", "x1")
	c, _ := r.liteConsumer("a")
	c.Batch = 1
	c.Ack(c.Receive("a1")...)
	unconsumed := c.Receive("a2")[0].SystemProperties.StoreTimestamp.AsTime().UnixMilli()
	c.Subscribe("b", "c")

	info := r.liteCensus()
	require.Equal(t, []int{3, 3, 1, 1, 1}, []int{info.Topics, info.Subscriptions, info.Blocked, info.Cursors, info.BusyReaders})
	require.Equal(t, remoting.ParentTopicInfo{Topic: "t", Lifetime: -1, Groups: []string{"g"}, BrokerTopics: 3, Topics: 3},
		tool[remoting.ParentTopicInfo](r, remoting.GetParentTopicInfo, "topic", "t"))
	topic := tool[remoting.LiteTopicInfo](r, remoting.GetLiteTopicInfo, "parentTopic", "t", "liteTopic", "a")
	require.Equal(t, []any{int64(3), true, []remoting.LiteSubscriber{{Client: c.ID, Group: "g"}}}, []any{topic.Offsets.Max, topic.AtHome, topic.Subscribers})
	client := tool[remoting.LiteClientInfo](r, remoting.GetLiteClientInfo, "parentTopic", "t", "group", "g", "clientId", c.ID, "maxCount", 2)
	require.Equal(t, []any{3, []string{"a", "b"}, true}, []any{client.Count, client.Names, client.LastConsumed > 0})
	group := tool[remoting.LiteGroupInfo](r, remoting.GetLiteGroupInfo, "group", "g", "topK", 1)
	require.Equal(t, []any{int64(5), unconsumed, "b"}, []any{group.Lag, group.Oldest, group.ByLag[0].Name})
	require.Equal(t, []remoting.LiteLag{{Name: "a", Lag: 2, Oldest: unconsumed, Offset: 1}}, group.ByAge)
	offsets := tool[remoting.LiteGroupInfo](r, remoting.GetLiteGroupInfo, "group", "g", "liteTopic", "a").Offsets
	require.Equal(t, []int64{3, 1, 2}, []int64{offsets.Broker, offsets.Consumer, offsets.Pull})

	pulled := r.Do(request(remoting.PullMessage, "consumerGroup", "TOOLS_CONSUMER", "topic", "t", "liteTopic", "b",
		"queueId", 0, "queueOffset", 2, "maxMsgNums", 9, "sysFlag", 4, "subscription", "*"))
	require.Equal(t, "b3", string(record.At(pulled.Body).Body()))
	found := r.Do(request(remoting.SearchOffsetByTimestamp, "topic", "t", "liteTopic", "x", "queueId", 0, "timestamp", int64(1)<<50))
	require.Equal(t, "1", string(found.Fields.Get("offset")))
}

func TestOperatorSeesWhatBecameOfALiteMessage(t *testing.T) {
	r := start(t).withLite()
	c, _ := r.liteConsumer("a")
	id := r.Send(message("t", "a1", grpctest.InLite("a"))).MessageId
	tools := operator.New(client.Dialer{}, []string{r.Daemon.NamesrvAddr().String()})
	defer tools.Close()
	found, err := tools.Find(t.Context(), operator.Search{ID: id, Topic: "t"})
	require.NoError(t, err)
	requireState := func(want string) {
		history, err := tools.History(t.Context(), found[0])
		require.NoError(t, err)
		require.Equal(t, []operator.Outcome{{Group: "g", State: want}}, history.Groups)
	}
	requireState(operator.Waiting)
	received := c.Receive("a1")
	r.sendLite("a2")
	requireState(operator.InFlight)
	c.Ack(received...)
	requireState(operator.Consumed)
}

func TestResetOfALiteGroupIsRefused(t *testing.T) {
	r := start(t).withLite()
	response := r.Ask(request(remoting.ResetOffset, "group", "g", "topic", "t", "timestamp", 0, "isForce", true, "queueId", -1))
	require.ErrorContains(t, response.Err(), "a reset does not move")
}
