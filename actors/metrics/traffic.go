package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Other stands for the topics and groups past metricsMaxSeries. No topic or group can have that name.
const Other = "(other)"

func (c *collector) traffic(out sink) {
	var entered, left []stats.Flow
	for _, flow := range c.Broker.Stats.Flows() {
		if flow.Group == "" {
			entered = append(entered, flow)
		} else {
			left = append(left, flow)
		}
	}
	c.trafficIn(out, c.in.choose(entered, c.Config.MetricsMaxSeries))
	c.trafficOut(out, c.out.choose(left, c.Config.MetricsMaxSeries))
}

func (c *collector) trafficIn(out sink, flows []stats.Flow) {
	messages := out.counter("rocketmq_messages_in_total", "Messages that entered a topic", "topic", "message_type", "is_system")
	bytes := out.counter("rocketmq_throughput_in_total", "Bytes that entered a topic", "topic", "message_type", "is_system")
	dead := out.counter("rocketmq_send_to_dlq_messages_total", "Messages that a group gave up on", "topic", "consumer_group", "is_system")
	add := func(count stats.Count, labels ...string) {
		messages(float64(count.Messages), labels...)
		bytes(float64(count.Bytes), labels...)
	}
	for _, flow := range flows {
		if topic := c.Broker.Journal.Store().Topics.WithID(flow.TopicID); topic != nil {
			add(flow.Count, topic.Name, strings.ToLower(cmp.Or(topic.Attributes["message.type"], "normal")), isSystem(topic.Name, ""))
			if group, is := strings.CutPrefix(topic.Name, remoting.DLQPrefix); is {
				dead(float64(flow.Messages), topic.Name, group, isSystem("", group))
			}
		}
	}
	if c.in.other.Messages > 0 {
		add(c.in.other, Other, "normal", "false")
	}
}

func (c *collector) trafficOut(out sink, flows []stats.Flow) {
	messages := out.counter("rocketmq_messages_out_total", "Messages that a group was given", consumerLabels()...)
	bytes := out.counter("rocketmq_throughput_out_total", "Bytes that a group was given", consumerLabels()...)
	add := func(count stats.Count, topic, group string) {
		messages(float64(count.Messages), consumer(topic, group)...)
		bytes(float64(count.Bytes), consumer(topic, group)...)
	}
	for _, flow := range flows {
		if topic := c.Broker.Journal.Store().Topics.WithID(flow.TopicID); topic != nil {
			add(flow.Count, topic.Name, flow.Group)
		}
	}
	if c.out.other.Messages > 0 {
		add(c.out.other, Other, Other)
	}
}

func isSystem(topic, group string) string {
	return strconv.FormatBool(catalog.IsSystemTopic(topic) || strings.HasPrefix(group, "CID_RMQ_SYS_"))
}

// flowNames decides which counters get a series of their own. A counter never moves into or out of the
// sum of the others, and that sum never falls, since either would show as a burst of traffic.
type flowNames struct {
	named  map[flowKey]bool
	summed map[flowKey]stats.Count // how much of each is in other
	other  stats.Count
}

type flowKey struct {
	topicID uint32
	group   string
}

// choose returns the named flows. Free places go to the busiest newcomers.
func (n *flowNames) choose(flows []stats.Flow, places int) (chosen []stats.Flow) {
	named, summed := map[flowKey]bool{}, make(map[flowKey]stats.Count, len(n.summed))
	name := func(flow stats.Flow) { named[flowKey{flow.TopicID, flow.Group}], chosen = true, append(chosen, flow) }
	sum := func(flow stats.Flow) {
		key := flowKey{flow.TopicID, flow.Group}
		n.other.Messages += max(flow.Messages-n.summed[key].Messages, 0)
		n.other.Bytes += max(flow.Bytes-n.summed[key].Bytes, 0)
		summed[key] = flow.Count
	}
	var newcomers []stats.Flow
	for _, flow := range flows {
		key := flowKey{flow.TopicID, flow.Group}
		if _, known := n.summed[key]; known {
			sum(flow)
		} else if n.named[key] {
			name(flow)
		} else {
			newcomers = append(newcomers, flow)
		}
	}
	slices.SortFunc(newcomers, func(a, b stats.Flow) int { return cmp.Compare(b.Messages, a.Messages) })
	for _, flow := range newcomers {
		if len(named) < places {
			name(flow)
		} else {
			sum(flow)
		}
	}
	n.named, n.summed = named, summed
	return chosen
}
