//go:build linux

package e2e

import (
	"context"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

func TestGRPCClientsCarryOnThroughAFailoverWithoutANewRoute(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	// The producer starts at the master, and must move. The consumer stays with a follower.
	producer := grpctest.Dial(t, []string{nodes[0].GRPC, nodes[1].GRPC, nodes[2].GRPC})
	consumer := grpctest.Dial(t, []string{nodes[2].GRPC}).Consumer("g", "t")
	grpctest.Expect(t, mqv2.Code_OK, consumer.Route("t").Status)
	grpctest.Expect(t, mqv2.Code_OK, consumer.Join().Answer.Status)
	producer.Send(grpctest.Message("t", "before"))
	held := consumer.Receive("before")
	half := producer.Send(grpctest.Message("t", "decided after", grpctest.Half))

	received := make(chan []*mqv2.Message, 1)
	go func() {
		messages, _, _ := consumer.TryReceive(time.Minute)
		received <- messages
	}()
	nodes[0].Kill()
	killed := time.Now()
	harness.Await(t, "a send to be stored", func() bool {
		ctx, cancel := context.WithTimeout(producer.Ctx, 3*time.Second)
		defer cancel()
		response, _ := producer.SendMessage(ctx, &mqv2.SendMessageRequest{Messages: []*mqv2.Message{grpctest.Message("t", "after")}})
		return response.GetStatus().GetCode() == mqv2.Code_OK
	})
	require.Contains(t, grpctest.Bodies(<-received), "after")
	t.Logf("both had resumed after %s", time.Since(killed))

	consumer.Ack(held...)
	grpctest.Expect(t, mqv2.Code_OK, producer.End("t", half.MessageId, half.TransactionId, mqv2.TransactionResolution_COMMIT))
	harness.Await(t, "the committed message", func() bool { return slices.Contains(grpctest.Bodies(consumer.Receive()), "decided after") })
}

func TestBrokersOnOneMachineStartWithoutAKeyForGRPC(t *testing.T) {
	s := newSubnet(t)
	start := func(listenPort string) *harness.Daemon {
		return harness.StartWith(t, harness.Settings{"bindAddress": s.hosts(1), "listenPort": listenPort, "grpcServerPort": "auto"})
	}
	first, second := start("10911"), start("11911")
	require.Equal(t, net.JoinHostPort(s.hosts(1), "8081"), first.GRPC)
	require.Contains(t, second.Logs(), "set grpcServerPort")
	grpctest.Dial(t, []string{second.GRPC}).Send(grpctest.Message("t", "x"))
}
