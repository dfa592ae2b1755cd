package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// shell runs commands against one name server.
type shell struct {
	t          *testing.T
	nameServer string
}

func (s shell) try(input string, args ...string) harness.Result {
	s.t.Helper()
	return harness.RunWithInput(s.t, input, append(args, "-n", s.nameServer)...)
}

func (s shell) run(args ...string) string {
	s.t.Helper()
	result := s.try("", args...)
	require.Zero(s.t, result.Status, "%q: %s", args, result.Stderr)
	return result.Stdout
}

// words is the output with single spaces, whatever the widths of its columns.
func (s shell) words(args ...string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(s.run(args...)), " ")
}

func (s shell) fails(want string, args ...string) {
	s.t.Helper()
	result := s.try("", args...)
	require.NotZero(s.t, result.Status, "%q: %s", args, result.Stdout)
	require.Contains(s.t, result.Stderr, want)
}

func printedJSON[T any](s shell, args ...string) (printed T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.run(append(args, "--json")...)), &printed))
	return printed
}

func TestCLIManagesATopicOnEveryBroker(t *testing.T) {
	t.Parallel()
	a := harness.StartWith(t, harness.Settings{"alertsOff": "disk_full"}) // the host's disk may be nearly full
	sh := shell{t, a.Namesrv}
	require.Equal(t, "Created topic orders on broker-a.\n", sh.run("topic", "create", "orders", "--queues", "2", "--type", "fifo"))
	b := harness.StartCommand(t, "broker", harness.Settings{"namesrvAddr": a.Namesrv, "brokerName": "broker-b", "alertsOff": "disk_full"})
	awaitRoute(t, a.Namesrv, remoting.TemplateTopic, 2)
	require.Equal(t, "Created topic orders on broker-b.\n", sh.run("topic", "create", "orders", "--queues", "2", "--type", "fifo"))
	awaitRoute(t, a.Namesrv, "orders", 2)
	sh.fails("exists already; change it with `apogee topic update`", "topic", "create", "orders")
	require.Zero(t, sh.try("1\n2\n3\n4\n", "send", "orders").Status)
	require.Regexp(t, `^TOPIC .* LAST MESSAGE orders FIFO 4 rw 4 [0-9.]+ [0-9-]+ [0-9:]+$`, sh.words("topic", "list"))
	require.Equal(t, "1\n2\n3\n4\n", sortedLines(sh.run("tail", "orders", "--raw")))

	sh.fails("hold 2 messages", "topic", "update", "orders", "--queues", "1")
	sh.run("topic", "update", "orders", "--permission", "r")
	topic := printedJSON[admin.TopicDetail](sh, "topic", "describe", "orders")
	require.Equal(t, []any{"r", "FIFO", 4}, []any{topic.Permission, topic.Attributes["message.type"], len(topic.Queues)})
	sh.fails(`takes no sends: its permission on broker-a is "r"`, "send", "orders", "x")
	sh.fails(`did you mean "orders"?`, "topic", "describe", "ordres")
	sh.fails("did you mean `apogee topic list`?", "topic", "lst")
	require.Equal(t, "orders\n:4\n", harness.Run(t, "__complete", "tail", "-n", a.Namesrv, "ord").Stdout)
	require.Contains(t, harness.Run(t, "topic", "describe", "orders", "-b", b.Broker).Stdout, "Messages    2\n")

	sh.fails("Delete topic orders and its 4 messages?", "topic", "delete", "orders")
	require.Equal(t, "Deleted topic orders on broker-a, broker-b.\n", sh.run("topic", "delete", "orders", "--yes"))
	require.Nil(t, harness.Dial(t, a.Namesrv).Route("orders"))
	require.Regexp(t, `broker-a \S+ master .* broker-b \S+ master .* No alert is firing`, sh.words("status", "--check"))

	b.Stop()
	a.Stop()
	sh.fails("start one with `apogee serve`", "status")
}

func TestCLIListsTopicsPastOnePage(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	configs := make([]remoting.TopicConfig, 2100)
	for i := range configs {
		configs[i] = remoting.NewTopicConfig(fmt.Sprintf("many-%04d", i), 1)
	}
	harness.Dial(t, d.Broker).Do(harness.JSONRequest(remoting.UpdateTopicList, map[string]any{"topicConfigList": configs}))
	topics := printedJSON[[]admin.Topic](shell{t, d.Namesrv}, "topic", "list", "Y-209")
	require.Len(t, topics, 10)
	require.Equal(t, "many-2099", topics[9].Name)
}

func TestCLIShowsResetsAndDeletesAGroup(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	sh, broker := shell{t, d.Namesrv}, harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	broker.Send(topic, "1", "2", "3")
	sh.run("group", "create", "billing", "--retries", "3")
	sh.fails("name the topic", "group", "reset", "billing", "--to", "latest", "--yes")
	broker.Commit("billing", topic, 1)

	group := printedJSON[admin.GroupDetail](sh, "group", "describe", "billing")
	require.Equal(t, []admin.Progress{{Topic: topic, Broker: "broker-a", Offset: 1, End: 3, Lag: 2}}, group.Queues)
	require.EqualValues(t, 3, group.MaxRetries)
	require.Positive(t, group.Activity.LagMillis)
	require.Contains(t, sh.words("group", "list"), "TOPICS billing offline 0 2 ")
	require.GreaterOrEqual(t, printedJSON[[]admin.Group](sh, "group", "list")[0].Activity.LagMillis, group.Activity.LagMillis)

	require.Contains(t, sh.words("group", "reset", "billing", "--to", "latest", "--dry-run"), "broker-a 0 1 3")
	sh.fails("consume 1 message again and skip 0", "group", "reset", "billing", "--to", "1h")
	require.EqualValues(t, 1, broker.Committed("billing", topic))
	require.Contains(t, sh.words("group", "reset", "billing", "--to", "earliest", "--yes"), "broker-a 0 1 0")
	require.EqualValues(t, 0, broker.Committed("billing", topic))

	sh.run("group", "delete", "billing", "--yes")
	sh.fails(`there is no group "billing"`, "group", "describe", "billing")
	require.EqualValues(t, -1, broker.Committed("billing", topic))

	for _, tag := range []string{"red", "blue"} {
		d.Consumer(harness.Subscription{Topic: topic, Group: "mixed", Selector: consumer.MessageSelector{Type: consumer.TAG, Expression: tag}})
	}
	harness.Await(t, "both members", func() bool { return len(broker.Members("mixed")) == 2 })
	require.Regexp(t, "State mismatched .* Members subscribe differently to "+topic+".* (red .* blue|blue .* red) ", sh.words("group", "describe", "mixed"))
	sh.fails("has 2 members online", "group", "delete", "mixed", "--yes")
}

func TestCLIShowsAUserOnlyWhatItsRulesAllow(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy())
	super := operatorOf(t, d)
	super.run("open\n", "send orders")
	super.run("", "send secrets hidden --key k")
	super.run("shop-secret\n", "user create shop")
	super.run("", "acl grant shop List Topic:*")
	super.run("", "acl grant shop Get,Sub Topic:orders Group:TOOLS_CONSUMER")

	shop := operatorOf(t, d, "APOGEE_USER=shop", "APOGEE_PASSWORD=shop-secret")
	require.Regexp(t, `orders - 4 rw 1 .* secrets - 4 rw - - -$`, shop.run("", "topic list"))
	require.Equal(t, "open", shop.run("", "tail orders --raw"))
	shop.fails("tail secrets", "no permission")
	shop.fails("message --key k", "there is no message")
	shop.fails("topic delete orders --yes", "no permission for Delete")
	operatorOf(t, d, "APOGEE_USER=").fails("topic list", "add --user NAME")
}

func TestCLIStatusShowsAFiringAlert(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, harness.Settings{"monitorInterval": "20ms", "alertLagAge": "1ms"})
	sh, broker := shell{t, d.Namesrv}, harness.Dial(t, d.Broker)
	topic := broker.NewTopic(1)
	sh.run("group", "create", "slow")
	broker.Commit("slow", topic, 0)
	sh.run("send", topic, "x")
	harness.Await(t, "the alert", func() bool { return strings.Contains(sh.run("status"), "consumer_lag") })
	require.Regexp(t, `ALERT SINCE AT WHAT .*consumer_lag .* group slow is \S+ behind on topic `+topic, sh.words("status"))
	sh.fails("the broker at "+d.Broker+" is in trouble", "status", "--check")
}
