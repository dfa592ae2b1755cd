package relay

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/porttest"
)

const patience = 20 * time.Second

type arrival struct {
	call    netio.Call
	request *remoting.Frame
}

// broker hands its requests to the test.
type broker chan arrival

func (b broker) Open(*netio.Conn) netio.Session                 { return b }
func (b broker) Serve(call netio.Call, request *remoting.Frame) { b <- arrival{call, request.Clone()} }
func (broker) EndRead()                                         {}
func (broker) Close()                                           {}

func (b broker) next(t *testing.T, code int32) arrival {
	t.Helper()
	select {
	case a := <-b:
		require.Equal(t, code, a.request.Code)
		return a
	case <-time.After(patience):
		require.FailNow(t, "no request came")
		return arrival{}
	}
}

func listen(t *testing.T, handler netio.Handler) string {
	server, err := netio.Serve(netio.Config{Log: zerolog.Nop()}, handler, porttest.Listen(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server.Addr().String()
}

// rig is a Java client of a replica, and a master.
type rig struct {
	*Gate
	t             *testing.T
	local, master broker
	toMaster      Target
	socket        net.Conn
	frames        *client.FrameReader
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	staysHere := func(_ netip.AddrPort, request *remoting.Frame) bool { return request.Code == remoting.RelayGRPC }
	r := &rig{Gate: NewGate(client.Dialer{}, false, staysHere), t: t, local: make(broker, 1000), master: make(broker, 1000)}
	r.toMaster = Target{Mode: Forward, Master: listen(t, r.master)}
	var err error
	r.socket, err = net.Dial("tcp", listen(t, r.Wrap(r.local)))
	require.NoError(t, err)
	require.NoError(t, r.socket.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { _ = r.socket.Close() })
	r.frames = client.NewFrameReader(r.socket)
	return r
}

func (r *rig) send(head remoting.Head) {
	request := remoting.Frame{Head: head, Language: remoting.LanguageJava, Version: 401, Body: fmt.Append(nil, head.Opaque),
		Fields: remoting.Fields{{Key: []byte("topic"), Value: []byte(`a"b`)}}}
	_, err := r.socket.Write(request.AppendRelayed(nil, head.Opaque))
	require.NoError(r.t, err)
}

func (r *rig) receive() *remoting.Frame {
	frame, err := r.frames.Next()
	require.NoError(r.t, err)
	return frame
}

// barrier returns once the replica has taken in all that was sent.
func (r *rig) barrier() {
	r.send(remoting.Head{Code: remoting.GetBrokerConfig, Flag: remoting.FlagOneWay})
	r.local.next(r.t, remoting.GetBrokerConfig).call.Fail(nil)
}

func TestRequestsWaitForAMasterAndReachItUnchangedAndInOrder(t *testing.T) {
	r := newRig(t)
	for i := range int32(100) {
		r.send(remoting.Head{Code: remoting.SendMessageV2, Opaque: 1000 + i, Binary: i%2 == 0})
	}
	r.barrier()
	r.Set(r.toMaster)
	for i := range int32(100) {
		a := r.master.next(t, remoting.SendMessageV2)
		require.Equal(t, fmt.Sprint(1000+i, " JAVA 401 ", map[string]string{"topic": `a"b`}),
			fmt.Sprintf("%s %v %d %v", a.request.Body, a.request.Language, a.request.Version, a.request.Fields.Map()))
		a.call.Reply(remoting.Command{Code: remoting.FlushDiskTimeout, Fields: map[string]string{"queueOffset": fmt.Sprint(i)}})
		response := r.receive()
		require.Equal(t, remoting.Head{Code: remoting.FlushDiskTimeout, Opaque: 1000 + i, Flag: remoting.FlagResponse, Binary: i%2 == 0}, response.Head)
		require.Equal(t, fmt.Sprint(i), string(response.Fields.Get("queueOffset")))
	}
}

func TestWaitingRequestsAreServedHereOnceThisNodeIsMaster(t *testing.T) {
	r := newRig(t)
	r.send(remoting.Head{Code: remoting.SendMessage})
	r.barrier()
	r.Set(Target{Mode: Local})
	r.local.next(t, remoting.SendMessage)
}

func TestWhatMustStayHereIsNotPassedOn(t *testing.T) {
	r := newRig(t)
	r.Set(r.toMaster)
	r.send(remoting.Head{Code: remoting.RelayGRPC})
	r.local.next(t, remoting.RelayGRPC)
}

func TestWithoutAMasterWritesAreRefusedWithTheCauseAndReadsServed(t *testing.T) {
	for _, mode := range []Mode{Wait, Refuse} {
		t.Run(fmt.Sprint(mode), func(t *testing.T) {
			r := newRig(t)
			r.Set(Target{Mode: mode, Cause: "no majority"})
			r.send(remoting.Head{Code: remoting.SendMessage})
			r.send(remoting.Head{Code: remoting.PullMessage})
			err := r.receive().Err()
			require.EqualValues(t, remoting.ServiceNotAvailable, remoting.StatusOf(err))
			require.ErrorContains(t, err, "no majority")
			r.local.next(t, remoting.PullMessage)
		})
	}
}

func TestLostMasterFailsWritesAndReadsAreTriedAgain(t *testing.T) {
	r := newRig(t)
	r.Set(r.toMaster)
	r.send(remoting.Head{Code: remoting.SendMessage})
	r.send(remoting.Head{Code: remoting.PullMessage})
	r.master.next(t, remoting.SendMessage)
	r.master.next(t, remoting.PullMessage)
	r.Set(Target{Mode: Local})
	require.ErrorContains(t, r.receive().Err(), "outcome is unknown")
	r.local.next(t, remoting.PullMessage)
	require.Empty(t, r.local, "a send must not be repeated")
}

func TestMasterKnowsTheClientAndCanCallItBack(t *testing.T) {
	r := newRig(t)
	r.Set(r.toMaster)
	r.send(remoting.Head{Code: remoting.Heartbeat, Flag: remoting.FlagOneWay})
	r.local.next(t, remoting.Heartbeat)
	r.send(remoting.Head{Code: remoting.GetConsumerList})
	conn := r.master.next(t, remoting.Heartbeat).call.Conn()
	r.master.next(t, remoting.GetConsumerList)

	conn.Notify(remoting.Command{Code: remoting.NotifyConsumerIDsChanged})
	require.EqualValues(t, remoting.NotifyConsumerIDsChanged, r.receive().Code)
	answers := make(chan *remoting.Frame, 1)
	go func() {
		answer, _ := conn.Request(t.Context(), remoting.Command{Code: remoting.GetConsumerRunningInfo})
		answers <- answer
	}()
	_, err := r.socket.Write(remoting.Command{Body: []byte("fine")}.Append(nil, r.receive().Response(remoting.Success)))
	require.NoError(t, err)
	require.Equal(t, "fine", string((<-answers).Body))

	r.send(remoting.Head{Code: remoting.UpdateConsumerOffset, Flag: remoting.FlagOneWay})
	require.NoError(t, r.socket.Close())
	r.master.next(t, remoting.UpdateConsumerOffset)
	require.Eventually(t, conn.Closed, patience, time.Millisecond)
}
