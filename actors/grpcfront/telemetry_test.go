package grpcfront_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
