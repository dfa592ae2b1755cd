package e2e

import (
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

// The Go client traces to one name server for the life of its process, so all that needs traces shares this daemon.
func TestGoClientsTraces(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	tracesAreFoundByKey(t, d)
	cliTellsWhatEachGroupDidWithAMessage(t, d)
}

func tracesAreFoundByKey(t *testing.T, d *harness.Daemon) {
	broker := harness.Dial(t, d.Broker)
	topic, key := broker.NewTopic(1), harness.Name(t)
	tracing := &primitive.TraceConfig{Access: primitive.Local, Resolver: d.Resolver()}

	sent := d.Producer(producer.WithTrace(tracing)).Send(harness.Message(topic, "traced").WithKeys([]string{key}))
	d.Consumer(harness.Subscription{Topic: topic}, consumer.WithTrace(tracing)).Expect("traced")

	for _, key := range []string{sent.MsgID, key} {
		harness.Await(t, "the traces of "+key, func() bool {
			traces := strings.Join(harness.Bodies(broker.Ask(harness.KeyRequest("RMQ_SYS_TRACE_TOPIC", key)).Records()), "")
			return strings.Contains(traces, "Pub\x01") && strings.Contains(traces, "SubBefore\x01") && strings.Contains(traces, "SubAfter\x01")
		})
	}
}
