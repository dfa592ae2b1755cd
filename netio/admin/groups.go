package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// toolsGroup is the group in whose name tools read messages. It never commits an offset.
const toolsGroup = "TOOLS_CONSUMER"

// Group is a consumer group on all its brokers.
type Group struct {
	Name     string    `json:"name"`
	Activity *Activity `json:"activity"` // nil if the user may list the group but not look at it
}

// Activity is what a group is doing.
type Activity struct {
	MemberCount int                `json:"memberCount"`
	Broadcast   bool               `json:"broadcast"` // each member gets every message and keeps its own offsets
	Topics      []string           `json:"topics"`    // without its retry topics
	Lag         int64              `json:"lag"`       // counts messages that its filter will pass over too
	LagMillis   int64              `json:"lagMillis"` // the age of the oldest of them
	OutRate     float64            `json:"outRate"`   // messages a second, over the last minute
	DeadLetters int64              `json:"deadLetters"`
	Mismatch    *remoting.Mismatch `json:"mismatch,omitempty"`
}

// GroupDetail is a group with its members and its place in each queue.
type GroupDetail struct {
	Group
	Brokers       []string       `json:"brokers"`
	MaxRetries    int32          `json:"maxRetries"`
	Members       []Member       `json:"members"`
	Subscriptions []Subscription `json:"subscriptions"` // of the members; none while it is offline
	Queues        []Progress     `json:"queues"`
}

// Member is a consumer that is online.
type Member struct {
	ClientID string `json:"clientId"`
	Addr     string `json:"address"`
	Language string `json:"language"`
}

// Subscription is what a group wants of a topic.
type Subscription struct {
	Topic      string `json:"topic"`
	Type       string `json:"type"`
	Expression string `json:"expression"`
}

// Progress is a group's place in one queue.
type Progress struct {
	Topic    string `json:"topic"`
	Broker   string `json:"broker"`
	QueueID  int32  `json:"queue"`
	Offset   int64  `json:"offset"` // everything below it is consumed
	End      int64  `json:"maxOffset"`
	Lag      int64  `json:"lag"`
	InFlight int64  `json:"inFlight"` // the part of the lag that consumers hold
}

func isBuiltinGroup(name string) bool {
	return slices.Contains([]string{toolsGroup, "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP"}, name) ||
		strings.HasPrefix(name, "CID_ONS") || strings.HasPrefix(name, "CID_RMQ_SYS_")
}

// groupBrokers tells which brokers have each group.
func (c *Client) groupBrokers(ctx context.Context) (map[string][]Broker, error) {
	brokers, err := c.Readers(ctx)
	if err != nil {
		return nil, err
	}
	brokersOf := map[string][]Broker{}
	for _, broker := range brokers {
		table, err := readPages(ctx, c, broker.Addr, listing{remoting.GetAllGroupConfig, "groupSeq", "maxGroupNum", "totalGroupNum"},
			func(page remoting.GroupConfigs) (map[string]remoting.GroupConfig, remoting.DataVersion) {
				return page.Table, page.DataVersion
			})
		if err != nil {
			return nil, err
		}
		for name := range table {
			brokersOf[name] = append(brokersOf[name], broker)
		}
	}
	return brokersOf, nil
}

// GroupNames lists the users' groups, sorted.
func (c *Client) GroupNames(ctx context.Context) ([]string, error) {
	brokersOf, err := c.groupBrokers(ctx)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(brokersOf)), isBuiltinGroup), err
}

// Groups lists consumer groups by name.
func (c *Client) Groups(ctx context.Context, wanted Selection) (Page[Group], error) {
	brokersOf, err := c.groupBrokers(ctx)
	if err != nil {
		return Page[Group]{}, err
	}
	names, total := wanted.pick(slices.Sorted(maps.Keys(brokersOf)), isBuiltinGroup)
	groups, err := Each(names, func(name string) (Group, error) {
		detail, err := c.observe(ctx, name, brokersOf[name], byTopic)
		return detail.Group, unless(err, remoting.NoPermission)
	})
	return Page[Group]{groups, total}, err
}

// brokersWith finds a group. It lists them all, because RocketMQ creates one that it is asked about by name.
// Only a user who may not list them asks by name.
func (c *Client) brokersWith(ctx context.Context, group string) ([]Broker, error) {
	if err := remoting.CheckGroupName(group); err != nil {
		return nil, err
	}
	brokersOf, err := c.groupBrokers(ctx)
	found := brokersOf[group]
	if remoting.StatusOf(err) == remoting.NoPermission {
		var brokers []Broker
		brokers, err = c.Readers(ctx)
		for _, broker := range brokers {
			_, refusal := c.groupConfig(ctx, broker, group)
			if err = cmp.Or(err, unless(refusal, remoting.SubscriptionGroupNotExist)); refusal == nil {
				found = append(found, broker)
			}
		}
	}
	if err == nil && len(found) == 0 {
		err = newUnknownError("group", group, slices.Sorted(maps.Keys(brokersOf)))
	}
	return found, err
}

func (c *Client) groupConfig(ctx context.Context, broker Broker, group string) (remoting.GroupConfig, error) {
	return Ask[remoting.GroupConfig](ctx, c, broker.Addr, Request(remoting.GetGroupConfig, "group", group))
}

// Group describes one group.
func (c *Client) Group(ctx context.Context, name string) (d GroupDetail, err error) {
	brokers, err := c.brokersWith(ctx, name)
	if err != nil {
		return d, err
	}
	if d, err = c.observe(ctx, name, brokers, byQueue); err != nil {
		return d, err
	}
	config, err := c.groupConfig(ctx, brokers[0], name)
	d.MaxRetries = config.RetryMaxTimes
	return d, err
}

// observe returns the name even with an error.
func (c *Client) observe(ctx context.Context, name string, brokers []Broker, g grain) (GroupDetail, error) {
	d := GroupDetail{Name: name, Members: []Member{}, Subscriptions: []Subscription{}, Queues: []Progress{}}
	a := &Activity{Topics: []string{}}
	for _, broker := range brokers {
		d.Brokers = append(d.Brokers, broker.Name)
		online, err := c.consumers(ctx, broker, name)
		if err != nil {
			return d, err
		}
		for _, m := range online.Connections {
			d.Members = append(d.Members, Member{m.ClientID, m.Addr, m.Language})
		}
		for topic, s := range online.Subscriptions {
			d.Subscriptions, a.Topics = append(d.Subscriptions, Subscription{topic, s.ExpressionType, s.Expression}), append(a.Topics, topic)
		}
		a.Broadcast, a.Mismatch = a.Broadcast || online.MessageModel == remoting.Broadcasting, cmp.Or(a.Mismatch, online.Mismatch)
		queues, err := c.addBacklog(ctx, broker, name, g, a)
		if err != nil {
			return d, err
		}
		d.Queues = append(d.Queues, queues...)
	}
	d.Members = distinct(d.Members, func(m Member) string { return m.ClientID })
	d.Subscriptions = distinct(d.Subscriptions, func(s Subscription) string { return s.Topic })
	slices.SortStableFunc(d.Queues, func(a, b Progress) int { return cmp.Compare(a.Topic, b.Topic) })
	a.Topics = slices.DeleteFunc(distinct(a.Topics, strings.Clone), isRetryTopic)
	a.MemberCount, d.Activity = len(d.Members), a
	return d, nil
}

func isRetryTopic(topic string) bool { return strings.HasPrefix(topic, remoting.RetryPrefix) }

// distinct sorts by key, and keeps one item of each.
func distinct[T any](items []T, key func(T) string) []T {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(items, func(a, b T) bool { return key(a) == key(b) })
}

// consumers is empty for a group that is offline.
func (c *Client) consumers(ctx context.Context, broker Broker, group string) (remoting.ConsumerConnections, error) {
	online, err := Ask[remoting.ConsumerConnections](ctx, c, broker.Addr, Request(remoting.GetConsumerConnections, "consumerGroup", group))
	return online, unless(err, remoting.ConsumerNotOnline)
}

// addBacklog adds to a what one broker holds for the group. Unless the answer is merged, the age of the lag takes a
// request for each topic, and leaves out those that the user may not look at.
func (c *Client) addBacklog(ctx context.Context, broker Broker, group string, g grain, a *Activity) ([]Progress, error) {
	queues, stats, err := c.progress(ctx, broker, group, "", g)
	if err != nil {
		return nil, err
	}
	if a.OutRate += stats.TPS; stats.LagMillis != nil {
		a.LagMillis = max(a.LagMillis, *stats.LagMillis)
	}
	lagging := map[string]bool{}
	for _, q := range queues {
		if a.Topics, a.Lag = append(a.Topics, q.Topic), a.Lag+q.Lag; q.Lag > 0 && stats.LagMillis == nil {
			lagging[q.Topic] = true
		}
	}
	for topic := range lagging {
		spans, err := Ask[remoting.ConsumeTimeSpans](ctx, c, broker.Addr, Request(remoting.QueryConsumeTimeSpan, "topic", topic, "group", group))
		if err := unless(err, remoting.NoPermission, remoting.TopicNotExist); err != nil {
			return nil, err
		}
		for _, span := range spans.Queues {
			a.LagMillis = max(a.LagMillis, span.DelayMillis)
		}
	}
	waiting, err := c.waitingDeadLetters(ctx, broker.Addr, group)
	a.DeadLetters += waiting
	return queues, unless(err, remoting.NoPermission)
}

// reach is a queue's least offset and its next. A queue that does not exist is empty.
func (c *Client) reach(ctx context.Context, address, topic string, queueID int32) (low, high int64, err error) {
	if high, err = c.askNumber(ctx, address, Request(remoting.GetMaxOffset, "topic", topic, "queueId", queueID), "offset"); err != nil || high == 0 {
		return 0, 0, err
	}
	low, err = c.askNumber(ctx, address, Request(remoting.GetMinOffset, "topic", topic, "queueId", queueID), "offset")
	return min(max(low, 0), high), high, err
}

// progress is a group's place in one topic or, if that is empty, in all of its topics.
func (c *Client) progress(ctx context.Context, broker Broker, group, topic string, g grain) (queues []Progress, stats remoting.ConsumeStats, err error) {
	request := Request(remoting.GetConsumeStats, "consumerGroup", group, remoting.FieldMerged, g)
	if topic != "" {
		request.Fields["topic"] = topic
	}
	stats, err = Ask[remoting.ConsumeStats](ctx, c, broker.Addr, request)
	for _, key := range slices.SortedFunc(maps.Keys(stats.Queues), remoting.MessageQueue.Compare) {
		q := stats.Queues[key]
		queues = append(queues, Progress{
			Topic: key.Topic, Broker: key.BrokerName, QueueID: key.QueueID, Offset: q.Consumer, End: q.Broker,
			Lag: max(q.Broker-q.Consumer, 0), InFlight: max(q.Pull-q.Consumer, 0),
		})
	}
	return queues, stats, err
}
