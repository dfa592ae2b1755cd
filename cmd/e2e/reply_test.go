package e2e

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const replyTopic = "DefaultCluster_REPLY_TOPIC"

func replyRequest(requester, body string) remoting.Command {
	request := harness.SendRequest(replyTopic, body, harness.Properties("MSG_TYPE", "reply", "REPLY_TO_CLIENT", requester))
	request.Code = remoting.SendReplyMessage
	return request
}

func TestGoRequesterGetsItsReplies(t *testing.T) {
	t.Parallel()
	d := harness.Start(t)
	topic, replier := harness.Dial(t, d.Broker).NewTopic(1), d.Producer()
	replied := make(chan error, 2)
	d.Consumer(harness.Subscription{Topic: topic, Handle: func(request *primitive.MessageExt) consumer.ConsumeResult {
		if consumer.GetReplyToClient(request) == "" {
			return consumer.ConsumeSuccess
		}
		reply, err := consumer.CreateReplyMessage(request, nil) // it drops any body that it is given
		if err == nil {
			if string(request.Body) == "ping" {
				reply.Body = []byte("pong")
			}
			_, err = replier.SendSync(t.Context(), reply)
		}
		replied <- err
		return consumer.ConsumeSuccess
	}})
	requester := d.Producer()
	requester.Send(harness.Message(topic, "plain")) // a client that has the route sends no heartbeat before a request

	for request, body := range map[string]string{"ping": "pong", "say nothing": ""} {
		reply, err := requester.Request(t.Context(), harness.Patience, harness.Message(topic, request))
		require.NoError(t, err)
		require.Equal(t, body, string(reply.Body))
		require.NoError(t, <-replied)
	}
}

func TestReplyReachesARequesterThatHasSentNoHeartbeat(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	requester, replier := harness.DialWire(t, d.Broker), harness.DialWire(t, d.Broker)
	requester.Answer(requester.Post(harness.SendRequest(broker.NewTopic(1), "ping", harness.Properties("REPLY_TO_CLIENT", "asker"))))

	for _, status := range []int32{remoting.SystemError, remoting.Success} {
		sent := replier.Post(replyRequest("asker", "pong"))
		push := requester.Incoming(remoting.PushReplyMessage)
		require.Equal(t, "pong", string(push.Body))
		require.Contains(t, push.Field("properties"), "PUSH_REPLY_TIME")
		requester.Put(remoting.Command{Code: status}.Append(nil, push.Response(status)))
		replier.Answer(sent).Expect(status)
	}
	require.Equal(t, []string{"pong"}, harness.Bodies(broker.ReadQueue(replyTopic, 0)), "only the reply that was taken is stored")

	sent := replier.Post(replyRequest("asker", "too late"))
	require.NoError(t, requester.Close())
	replier.Answer(sent).Expect(remoting.SystemError)
	require.ErrorContains(t, broker.Ask(replyRequest("stranger", "pong")).Expect(remoting.SystemError).Err(), `"stranger" is not connected`)
	broker.Ask(replyRequest("", "pong")).Expect(remoting.MessageIllegal)
}
