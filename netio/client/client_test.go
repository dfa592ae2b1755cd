package client_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

func frame(bodySize int) []byte {
	return remoting.Command{Body: bytes.Repeat([]byte{'x'}, bodySize)}.Append(nil, remoting.Head{})
}

func TestFrameReaderTellsAnEndFromACut(t *testing.T) {
	stream := append(frame(10), frame(10_000)...)
	frames := client.NewFrameReader(iotest.OneByteReader(bytes.NewReader(stream)))
	for _, size := range []int{10, 10_000} {
		f, err := frames.Next()
		require.NoError(t, err)
		require.Equal(t, bytes.Repeat([]byte{'x'}, size), f.Body)
	}
	_, err := frames.Next()
	require.Equal(t, io.EOF, err)

	for cut := 1; cut < len(frame(10)); cut++ {
		_, err := client.NewFrameReader(bytes.NewReader(stream[:cut])).Next()
		require.Equal(t, io.ErrUnexpectedEOF, err)
	}
	_, err = client.NewFrameReader(bytes.NewReader([]byte{1, 0, 0, 0, 0, 0, 0, 2})).Next()
	require.ErrorIs(t, err, remoting.ErrMalformed)
}

func TestFrameReaderKnowsWhatIsBufferedAndAllocatesNothing(t *testing.T) {
	frames := client.NewFrameReader(bytes.NewReader(bytes.Repeat(frame(1), 3)[:3*len(frame(1))-1]))
	for _, more := range []bool{true, false} {
		_, err := frames.Next()
		require.NoError(t, err)
		require.Equal(t, more, frames.Buffered())
	}
	frames = client.NewFrameReader(bytes.NewReader(bytes.Repeat(frame(100), 20_000)))
	require.Zero(t, testing.AllocsPerRun(10_000, func() { _, _ = frames.Next() }))
}

// answerOnce serves one request on each connection, with Java's bare keys, and hangs up on the next.
func answerOnce(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	route := remoting.Command{Body: []byte(`{"brokerDatas":[{"brokerAddrs":{0:"m:1",1:"s:1"},"brokerName":"b"}]}`)}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			frames := client.NewFrameReader(socket)
			if request, err := frames.Next(); err == nil {
				notice := remoting.Command{Code: 40}.Append(nil, remoting.Head{Opaque: request.Opaque})
				_, _ = socket.Write(route.Append(notice, request.Response(0)))
				_, _ = frames.Next()
			}
			_ = socket.Close()
		}
	}()
	return listener.Addr().String()
}

func TestClusterSkipsADeadNameServerAndRedials(t *testing.T) {
	cluster := client.NewCluster([]string{porttest.Addr(t), answerOnce(t)})
	defer cluster.Close()
	for range 2 {
		route, err := cluster.Route(t.Context(), "orders")
		require.NoError(t, err)
		require.Equal(t, "m:1", route.Master("b"))
		_, err = cluster.Route(t.Context(), "orders")
		require.ErrorContains(t, err, "no name server answered")
	}
}

func TestCallEndsWithItsContextOrConnection(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	conn, err := client.Dial(t.Context(), silent.Addr().String())
	require.NoError(t, err)

	_, err = conn.Call(t.Context(), remoting.Command{Body: make([]byte, remoting.MaxFrameSize)})
	require.ErrorContains(t, err, "frame limit")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = conn.Call(ended, remoting.Command{})
	require.ErrorIs(t, err, context.Canceled)

	go conn.Close()
	_, err = conn.Call(t.Context(), remoting.Command{})
	require.ErrorIs(t, err, net.ErrClosed)
	<-conn.Done()
}
