package e2e

import (
	"fmt"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

func TestGoConsumerFiltersBySQL(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic := harness.Dial(t, d.Broker).NewTopic(1)
	producer := d.Producer()
	for n := range 6 {
		message := harness.Message(topic, fmt.Sprint(n))
		message.WithProperty("n", fmt.Sprint(n))
		producer.Send(message)
	}
	d.Consumer(harness.Subscription{Topic: topic, Selector: consumer.MessageSelector{Type: consumer.SQL92, Expression: "n BETWEEN 2 AND 3 OR n = 5"}}).
		Expect("2", "3", "5")
}

func TestSQLPullsFillUpAndSkipNothing(t *testing.T) {
	t.Parallel()
	conn := harness.Dial(t, harness.Start(t).Broker)
	topic := conn.NewTopic(1)
	var want, got []string
	for n := range 100 {
		body := fmt.Sprintf("%0*d", 1+n*37%900, n)
		if conn.Do(harness.SendRequest(topic, body, harness.Properties("third", fmt.Sprint(n%3 == 0)))); n%3 == 0 {
			want = append(want, body)
		}
	}
	for offset := int64(0); len(got) < len(want); {
		response := conn.Do(harness.PullRequest(topic, offset, harness.Fields{"expressionType": "SQL92", "subscription": "third = TRUE", "maxMsgNums": 8}))
		require.Len(t, response.Records(), min(8, len(want)-len(got)))
		got, offset = append(got, harness.Bodies(response.Records())...), response.Int("nextBeginOffset")
	}
	require.Equal(t, want, got)

	refusal := conn.Ask(harness.PullRequest(topic, 0, harness.Fields{"expressionType": "SQL92", "subscription": "third >"}))
	require.Contains(t, string(refusal.Expect(remoting.SubscriptionParseFailed).Remark), "position 8")
}
