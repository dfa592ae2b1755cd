package load

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

// meddler passes calls on to a real daemon, and commits its fault once. It allows few streams and has
// the smallest windows, so the harness has to wait for both.
type meddler struct {
	mqv2.UnimplementedMessagingServiceServer
	daemon mqv2.MessagingServiceClient
	fault  fault
	done   atomic.Bool
}

func (m *meddler) commits(f fault) bool { return m.fault == f && !m.done.Swap(true) }

func passOn(ctx context.Context) context.Context {
	fields, _ := metadata.FromIncomingContext(ctx)
	return metadata.AppendToOutgoingContext(ctx, "x-mq-client-id", fields.Get("x-mq-client-id")[0])
}

func (m *meddler) Telemetry(stream mqv2.MessagingService_TelemetryServer) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	return stream.Send(hello)
}

func (m *meddler) QueryRoute(ctx context.Context, request *mqv2.QueryRouteRequest) (*mqv2.QueryRouteResponse, error) {
	return m.daemon.QueryRoute(passOn(ctx), request)
}

func (m *meddler) AckMessage(ctx context.Context, request *mqv2.AckMessageRequest) (*mqv2.AckMessageResponse, error) {
	return m.daemon.AckMessage(passOn(ctx), request)
}

func (m *meddler) SendMessage(ctx context.Context, request *mqv2.SendMessageRequest) (*mqv2.SendMessageResponse, error) {
	ok := &mqv2.Status{Code: mqv2.Code_OK}
	switch {
	case m.commits(losesOne):
		return &mqv2.SendMessageResponse{Status: ok, Entries: []*mqv2.SendResultEntry{{Status: ok}}}, nil
	case m.commits(shedsLoad):
		return &mqv2.SendMessageResponse{Status: &mqv2.Status{Code: mqv2.Code_TOO_MANY_REQUESTS}}, nil
	case m.commits(flipsABit):
		request.Messages[0].Body[atFiller] ^= 1
	}
	return m.daemon.SendMessage(passOn(ctx), request)
}

func (m *meddler) ReceiveMessage(request *mqv2.ReceiveMessageRequest, out mqv2.MessagingService_ReceiveMessageServer) error {
	in, err := m.daemon.ReceiveMessage(passOn(out.Context()), request)
	for err == nil {
		var item *mqv2.ReceiveMessageResponse
		if item, err = in.Recv(); err != nil {
			break
		}
		switch message := item.GetMessage(); {
		case message == nil:
		case m.commits(losesOne):
			continue
		case m.commits(duplicatesOne):
			_ = out.Send(item)
		case m.commits(flipsABit):
			message.Body[atFiller] ^= 1
		}
		err = out.Send(item)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestGRPCScenariosPassOnlyOnASoundServer(t *testing.T) {
	t.Parallel()
	daemon := daemontest.Start(t, 1)
	conn, err := grpc.NewClient("passthrough:"+daemon.Daemon.GRPCAddr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	type faulty struct {
		scenario string
		fault    fault
		size     int
		want     Audit
		refused  int64
	}
	const overAWindow = 70_000
	together(t, []faulty{
		{"grpc-send", noFault, overAWindow, Audit{}, 0},
		{"grpc-send", shedsLoad, 100, Audit{}, 1},
		{"grpc-send", losesOne, 100, Audit{Lost: 1}, 0},
		{"grpc-send", flipsABit, 100, Audit{Lost: 1, Damaged: 1}, 0},
		{"grpc-receive", noFault, overAWindow, Audit{}, 0},
		{"grpc-receive", losesOne, 100, Audit{Lost: 1}, 0},
		{"grpc-receive", duplicatesOne, 100, Audit{Duplicated: 1}, 0},
		{"grpc-receive", flipsABit, 100, Audit{Lost: 1, Damaged: 1}, 0},
	}, func(c faulty) string { return c.scenario + " " + c.want.String() }, func(t *testing.T, c faulty) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer(grpc.MaxConcurrentStreams(8), grpc.InitialWindowSize(firstWindow), grpc.InitialConnWindowSize(firstWindow))
		mqv2.RegisterMessagingServiceServer(server, &meddler{daemon: mqv2.NewMessagingServiceClient(conn), fault: c.fault})
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()

		config := Defaults()
		config.NameServers, config.GRPC = []string{daemon.Daemon.NamesrvAddr().String()}, listener.Addr().String()
		config.Count, config.Size, config.Queues, config.Connections = 40, c.size, 3, 2
		scenario, _ := Find(c.scenario)
		result := Run(t.Context(), scenario, config)

		require.NotNil(t, result.Audit, result.Error)
		c.want.Expected = config.Count
		require.Equal(t, c.want, *result.Audit)
		require.Equal(t, c.want.clean(), result.Status == Passed, result.Error)
		require.Equal(t, c.refused, result.Refused[int32(mqv2.Code_TOO_MANY_REQUESTS)])
	})
}
