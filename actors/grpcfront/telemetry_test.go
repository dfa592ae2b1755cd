package grpcfront_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

func TestAfterAGoodbyeTheClientIsTheOneToEndItsStream(t *testing.T) {
	r := start(t)
	stream := r.GreetAsProducer("t")
	ended := make(chan error, 1)
	go func() {
		_, err := stream.Recv()
		ended <- err
	}()

	expect(t, ok, grpctest.Do(r.Client, r.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{}).Status)
	require.Never(t, func() bool { return len(ended) > 0 }, 300*time.Millisecond, 10*time.Millisecond)
	require.NoError(t, stream.CloseSend())
	require.ErrorIs(t, <-ended, io.EOF)
}

func TestAPollWithoutATimeLeavesHalfTheStatedRequestTimeout(t *testing.T) {
	r := start(t)
	expect(t, ok, r.Route("t").Status)
	r.Greet(&mqv2.Settings{
		ClientType: mqv2.ClientType_SIMPLE_CONSUMER.Enum(), RequestTimeout: durationpb.New(2 * time.Minute),
		PubSub: &mqv2.Settings_Subscription{Subscription: &mqv2.Subscription{Group: named("g")}},
	})
	ctx, cancel := context.WithTimeout(r.Ctx, time.Minute)
	defer cancel()
	time.AfterFunc(grpctest.Patience, cancel)

	stream, err := r.ReceiveMessage(ctx, &mqv2.ReceiveMessageRequest{
		Group: named("g"), MessageQueue: &mqv2.MessageQueue{Topic: named("t")}, BatchSize: 1, InvisibleDuration: durationpb.New(time.Minute),
	})
	require.NoError(t, err)
	first, err := stream.Recv()
	require.NoError(t, err)
	expect(t, mqv2.Code_MESSAGE_NOT_FOUND, first.GetStatus())
}
