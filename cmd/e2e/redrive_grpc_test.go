package e2e

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

func TestGRPCSendIsDeduplicatedAndItsDeadLetterRedriven(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	broker := harness.Dial(t, d.Broker)
	topic := &mqv2.Resource{Name: topicWith(t, broker, 2, "+dedup.window=1m")}
	ours, other := &mqv2.Resource{Name: broker.NewGroup()}, &mqv2.Resource{Name: broker.NewGroup()}
	conn, err := grpc.NewClient(d.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	api, ctx := mqv2.NewMessagingServiceClient(conn), metadata.AppendToOutgoingContext(t.Context(), "x-mq-client-id", "billing-1")
	receive := func(group *mqv2.Resource) (messages []*mqv2.Message) {
		stream, err := api.ReceiveMessage(ctx, &mqv2.ReceiveMessageRequest{
			Group: group, MessageQueue: &mqv2.MessageQueue{Topic: topic, Id: -1, Broker: &mqv2.Broker{Name: "broker-a"}}, BatchSize: 32,
			FilterExpression:  &mqv2.FilterExpression{Type: mqv2.FilterType_TAG, Expression: "*"},
			InvisibleDuration: durationpb.New(time.Hour), LongPollingTimeout: durationpb.New(0),
		})
		require.NoError(t, err)
		for {
			item, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return messages
			}
			if require.NoError(t, err); item.GetMessage() != nil {
				messages = append(messages, item.GetMessage())
			}
		}
	}

	for range 3 {
		sent, err := api.SendMessage(ctx, &mqv2.SendMessageRequest{Messages: []*mqv2.Message{{
			Topic: topic, Body: []byte("poison"), SystemProperties: &mqv2.SystemProperties{MessageId: "ID1", MessageType: mqv2.MessageType_NORMAL},
		}}})
		require.NoError(t, err)
		require.Equal(t, mqv2.Code_OK, sent.Status.Code, sent.Status.Message)
	}
	for range 2 { // the second time it is a redriven copy that fails
		got := receive(ours)
		require.Len(t, got, 1)
		system := got[0].SystemProperties
		require.Equal(t, []any{"ID1", int32(1), "poison"}, []any{system.MessageId, system.GetDeliveryAttempt(), string(got[0].Body)})
		require.Nil(t, system.DeadLetterQueue)
		forwarded, err := api.ForwardMessageToDeadLetterQueue(ctx, &mqv2.ForwardMessageToDeadLetterQueueRequest{
			Group: ours, Topic: topic, ReceiptHandle: system.GetReceiptHandle(), MessageId: system.MessageId,
		})
		require.NoError(t, err)
		require.Equal(t, mqv2.Code_OK, forwarded.Status.Code, forwarded.Status.Message)
		require.EqualValues(t, 1, dlq(t, d, "redrive", ours.Name).Redrive.Sent)
	}
	require.Len(t, receive(other), 1)
}
