package grpcio

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

// serve takes sends and drops them.
func serve(t *testing.T) (addr string, refusals <-chan error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	refused := make(chan error, 100)
	server := Serve(listener, Config{
		MaxConnections: 10, MaxRequestSize: 4 << 20, MaxUnreadBytes: 2 << 20, Refused: func(_ netip.AddrPort, cause error) { refused <- cause },
	}, &grpc.ServiceDesc{ServiceName: mqv2.MessagingService_ServiceDesc.ServiceName, Methods: []grpc.MethodDesc{{
		MethodName: "SendMessage",
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			_, err := ConnOf(ctx).Decode(ctx, decode, &mqv2.SendMessageRequest{})
			return &mqv2.SendMessageResponse{}, err
		},
	}}})
	t.Cleanup(func() { server.Close(t.Context()) })
	return listener.Addr().String(), refused
}

// stalling stops writing after so many bytes.
type stalling struct {
	net.Conn
	left int
}

func (s *stalling) Write(b []byte) (int, error) {
	if s.left -= len(b); s.left < 0 {
		return len(b), nil
	}
	return s.Conn.Write(b)
}

func dial(t *testing.T, addr string, stallAfter int) func(...*mqv2.Message) error {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			socket, err := net.Dial("tcp", addr)
			return &stalling{socket, stallAfter}, err
		}))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(messages ...*mqv2.Message) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := mqv2.NewMessagingServiceClient(conn).SendMessage(ctx, &mqv2.SendMessageRequest{Messages: messages})
		return err
	}
}

func TestOnlyTheConnectionThatHoldsUnfinishedRequestsIsClosed(t *testing.T) {
	addr, refusals := serve(t)
	send := dial(t, addr, 1<<30)
	for range 10 {
		require.NoError(t, send(&mqv2.Message{Body: make([]byte, 1<<20)}))
	}
	require.Empty(t, refusals)
	require.Error(t, dial(t, addr, 3<<20)(&mqv2.Message{Body: make([]byte, 7<<19)}))
	require.ErrorContains(t, <-refusals, "unfinished requests")
	require.NoError(t, send(&mqv2.Message{Body: make([]byte, 1<<20)}))
}

func TestRequestOfTooManyElementsIsNotDecoded(t *testing.T) {
	addr, _ := serve(t)
	withKeys := func(n int) *mqv2.Message {
		return &mqv2.Message{SystemProperties: &mqv2.SystemProperties{Keys: slices.Repeat([]string{"k"}, n)}}
	}
	send := dial(t, addr, 1<<30)
	require.NoError(t, send(withKeys(MaxElements-1)))
	require.ErrorContains(t, send(withKeys(MaxElements)), "over the limit")
}

func FuzzElementsAreCountedAsTheyAreDecoded(f *testing.F) {
	seed, _ := proto.Marshal(&mqv2.AckMessageRequest{Entries: []*mqv2.AckMessageEntry{{MessageId: "a"}, {}}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var request mqv2.AckMessageRequest
		count := countElements(data, request.ProtoReflect().Descriptor())
		if proto.Unmarshal(data, &request) == nil {
			require.Equal(t, min(len(request.Entries), MaxElements+1), count)
		}
	})
}
