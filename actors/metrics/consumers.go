package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/actors/admin"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

func consumerLabels() []string { return []string{"topic", "consumer_group", "is_retry", "is_system"} }

func consumer(topic, group string) []string {
	return []string{topic, group, strconv.FormatBool(strings.HasPrefix(topic, remoting.RetryPrefix)), isSystem(topic, group)}
}

// lags names those that are furthest behind.
func (c *collector) lags(out sink) error {
	lags, err := admin.New(c.Broker).Lags()
	all := out.gauge("rocketmq_consumer_lag_messages", "Messages that a group has yet to confirm", consumerLabels()...)
	ready := out.gauge("rocketmq_consumer_ready_messages", "Those of them that wait to be handed out", consumerLabels()...)
	inFlight := out.gauge("rocketmq_consumer_inflight_messages", "Those of them that are handed out", consumerLabels()...)
	age := out.gauge("rocketmq_consumer_lag_latency_milliseconds", "Age of the oldest of them", consumerLabels()...)
	queueing := out.gauge("rocketmq_consumer_queueing_latency_milliseconds", "Age of the oldest that waits to be handed out", consumerLabels()...)
	add := func(lag admin.Lag, labels []string) {
		all(float64(lag.Messages()), labels...)
		ready(float64(lag.Ready), labels...)
		inFlight(float64(lag.InFlight), labels...)
		age(float64(lag.Age.Milliseconds()), labels...)
		queueing(float64(lag.ReadyAge.Milliseconds()), labels...)
	}
	slices.SortStableFunc(lags, func(a, b admin.GroupLag) int { return cmp.Compare(b.Messages(), a.Messages()) })
	var other admin.Lag
	for i, lag := range lags {
		if i < c.Config.MetricsMaxSeries {
			add(lag.Lag, consumer(lag.Topic.Name, lag.Group))
		} else {
			other.Add(lag.Lag)
		}
	}
	if len(lags) > c.Config.MetricsMaxSeries {
		add(other, consumer(Other, Other))
	}
	return err
}

// clientKind is what tells connections apart. Clients choose it, so it is bounded like any other label.
type clientKind struct{ group, language, version, mode, protocol string }

func (c *collector) countClients(role members.Role, kindOf func(group string, m *members.Member) clientKind) map[clientKind]float64 {
	counts := map[clientKind]float64{}
	for _, group := range c.Broker.Members.Groups(role) {
		for _, m := range c.Broker.Members.Of(role, group) {
			kind := kindOf(group, m)
			kind.language, kind.version = strings.ToLower(m.Language.String()), strconv.Itoa(int(m.Version))
			if kind.protocol = "grpc"; isRemoting(m) {
				kind.protocol = "remoting"
			}
			if counts[kind] == 0 && len(counts) >= c.Config.MetricsMaxSeries {
				kind = clientKind{Other, Other, Other, Other, Other}
			}
			counts[kind]++
		}
	}
	return counts
}

func isRemoting(m *members.Member) bool {
	_, is := m.Peer.(*netio.Conn)
	return is
}

func (c *collector) connections(out sink) {
	producers := out.gauge("rocketmq_producer_connections", "Producers, by their heartbeats", "language", "version", "protocol_type")
	for kind, count := range c.countClients(members.Producer, func(string, *members.Member) clientKind { return clientKind{} }) {
		producers(count, kind.language, kind.version, kind.protocol)
	}
	modes := map[string]string{"CONSUME_ACTIVELY": "pull", "CONSUME_POP": "pop"}
	consumers := out.gauge("rocketmq_consumer_connections", "Consumers, by their heartbeats",
		"consumer_group", "language", "version", "consume_mode", "protocol_type", "is_system")
	for kind, count := range c.countClients(members.Consumer, func(group string, m *members.Member) clientKind {
		return clientKind{group: group, mode: cmp.Or(modes[m.ConsumeType], "push")}
	}) {
		consumers(count, kind.group, kind.language, kind.version, kind.mode, kind.protocol, isSystem("", kind.group))
	}
}
