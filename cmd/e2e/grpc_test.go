//go:build linux

package e2e

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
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

func TestAReplicaDoesNotLendItsAddressToAGRPCUser(t *testing.T) {
	s := newSubnet(t)
	var nodes []*harness.Daemon
	for host := 1; host <= 3; host++ {
		nodes = append(nodes, s.start("serve", host, "authenticationEnabled", "true", "authorizationEnabled", "true",
			"initAuthenticationUser", superUser.User+":"+superUser.Password))
	}
	cli := operatorOf(t, nodes[0])
	harness.Await(t, "a master", func() bool {
		_, err := cli.try("", "topic create t")
		return err == nil
	})
	cli.run("secret", "user create shop")
	cli.run("", "acl grant shop Pub Topic:t --from "+s.hosts(1, 2, 3))

	body, err := proto.Marshal(&mqv2.SendMessageRequest{Messages: []*mqv2.Message{grpctest.Message("t", "body")}})
	require.NoError(t, err)
	stored := func(from int, to *harness.Daemon, user auth.Credentials) bool {
		headers, _ := metadata.FromOutgoingContext(grpctest.Dial(t, []string{to.GRPC}).As(user.User, user.Password).Ctx)
		fields := map[string]string{"operation": "send"}
		for name, values := range headers {
			fields[name] = values[0]
		}
		conn, err := client.Dialer{From: netip.MustParseAddr(s.hosts(from))}.Dial(t.Context(), to.Broker)
		require.NoError(t, err)
		defer conn.Close()
		response, err := conn.Call(t.Context(), remoting.Command{Code: remoting.RelayGRPC, Fields: fields, Body: body})
		require.NoError(t, err)
		return response.Err() == nil && response.Fields.Get("refusal") == nil
	}
	shop := auth.Credentials{User: "shop", Password: "secret"}
	for _, d := range nodes {
		harness.Await(t, "a call that is passed on", func() bool { return stored(9, d, superUser) })
		require.False(t, stored(9, d, shop))
	}
	require.True(t, slices.ContainsFunc(nodes, func(d *harness.Daemon) bool { return stored(1, d, shop) }))
}
