package netio

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// recorder keeps the bodies that it is served.
type recorder struct {
	serveFunc
	bodies [][]byte
}

func (r *recorder) Serve(call Call, request *remoting.Frame) {
	r.bodies = append(r.bodies, bytes.Clone(request.Body))
	call.Conn().Finish(nil, call)
}

// consumeInPieces feeds a stream to a connection that has no socket, and returns what it served and answered.
func consumeInPieces(stream []byte, piece int) (bodies [][]byte, answered []byte, err error) {
	s := &Server{cfg: Config{MaxBodySize: 100}.withDefaults()}
	s.sizeBudgets()
	session := &recorder{}
	c := &Conn{server: s, session: session, attended: true}
	for ; len(stream) > 0 && err == nil; stream = stream[min(piece, len(stream)):] {
		err = c.consume(stream[:min(piece, len(stream))], new(remoting.Frame))
	}
	return session.bodies, bytes.Join(c.outbox.chunks, nil), err
}

func mixedStream() []byte {
	binary := remoting.Command{Code: remoting.PullMessage, Body: []byte("two")}.Append(nil, remoting.Head{Binary: true})
	return bytes.Join([][]byte{
		request(remoting.SendMessage, 1, []byte("one")), request(remoting.SendMessage, 2, make([]byte, 101)),
		binary, request(remoting.Heartbeat, 3, nil),
	}, nil)
}

func TestFramesSurviveAnyCut(t *testing.T) {
	for piece := 1; piece <= len(mixedStream()); piece++ {
		bodies, answered, err := consumeInPieces(mixedStream(), piece)
		require.NoError(t, err)
		require.Equal(t, [][]byte{[]byte("one"), []byte("two"), {}}, bodies, "pieces of %d", piece)
		require.Equal(t, 1, bytes.Count(answered, []byte("maxMessageSize")), "pieces of %d", piece)
	}
}

func FuzzCutsChangeNothing(f *testing.F) {
	f.Add(mixedStream(), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		wantBodies, wantAnswers, wantErr := consumeInPieces(stream, len(stream))
		bodies, answers, err := consumeInPieces(stream, int(piece)+1)
		require.Equal(t, wantErr, err)
		require.Equal(t, wantBodies, bodies)
		require.Equal(t, wantAnswers, answers)
	})
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	s := listen(t, Config{}, serveFunc(func(call Call, request *remoting.Frame) {
		Go(call, request, func(request *remoting.Frame) (remoting.Command, error) {
			return remoting.Command{Body: request.Body}, nil
		})
	}))
	conn, err := client.Dial(within(t), s.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	var callers sync.WaitGroup
	for seed := range byte(16) {
		callers.Go(func() {
			random := rand.NewChaCha8([32]byte{seed})
			for range 40 {
				body := make([]byte, 1+random.Uint64()%(1<<(random.Uint64()%20)))
				_, _ = random.Read(body)
				response, err := conn.Call(within(t), remoting.Command{Code: remoting.SendMessage, Body: body})
				if !assert.NoError(t, err) || !assert.True(t, bytes.Equal(body, response.Body), "seed %d", seed) {
					return
				}
			}
		})
	}
	callers.Wait()
	requireBudgetsFree(t, s)
}

func TestManyBulkRepliesInOneWriteKeepTheirOrder(t *testing.T) {
	const replies = 3 * maxVectors
	s := listen(t, Config{}, serveFunc(func(call Call, request *remoting.Frame) {
		body := byteslice.Get(minChunkSize)
		body[0], body[minChunkSize-1] = byte(request.Opaque), byte(request.Opaque>>8)
		var e remoting.Encoder
		e.Begin(nil, call.Head().Response(remoting.Success), "")
		assert.True(t, call.Reserve(len(body)))
		call.ReplyBulk(e.End(len(body)), body, len(body))
	}))
	p := dial(t, s)
	var pulls []byte
	for i := range int32(replies) {
		pulls = remoting.Command{Code: remoting.PullMessage}.Append(pulls, remoting.Head{Opaque: i, Binary: true})
	}
	p.send(pulls)
	for i := range int32(replies) {
		response := p.next()
		require.Equal(t, remoting.Head{Opaque: i, Flag: remoting.FlagResponse, Binary: true}, response.Head)
		require.Equal(t, i, int32(response.Body[0])|int32(response.Body[minChunkSize-1])<<8)
	}
	requireBudgetsFree(t, s)
}

func TestLoneSendsAnswerOutgrowsTheSocketAndStaysWhole(t *testing.T) {
	calls, handler := holder(1)
	s := listen(t, Config{}, handler)
	p := dial(t, s)
	for opaque, size := range []int{10, 12 << 20, 10} {
		p.send(request(remoting.SendMessageV2, int32(opaque), nil))
		call := <-calls
		eventually(t, "the loop to leave", func() bool {
			call.conn.mu.Lock()
			defer call.conn.mu.Unlock()
			return !call.conn.attended && call.conn.outbox.unsent == 0
		})
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		call.conn.Finish(remoting.Command{Body: body}.Append(nil, call.head.Response(0)), call)
		require.True(t, bytes.Equal(body, p.next().Body), "answer %d", opaque)
	}
	requireBudgetsFree(t, s)
}

func TestOneWayRequestsGetNoReply(t *testing.T) {
	s := listen(t, Config{MaxBodySize: 1}, serveFunc(echo))
	p := dial(t, s)
	for _, body := range []string{"a", "refused"} {
		p.send(remoting.Command{Code: remoting.SendMessage, Body: []byte(body)}.Append(nil, remoting.Head{Flag: remoting.FlagOneWay}))
	}
	require.Equal(t, "b", string(p.call(remoting.SendMessage, []byte("b")).Body))
	requireBudgetsFree(t, s)
}

func TestOversizedRequestsAreRefusedFromTheHeader(t *testing.T) {
	s := listen(t, Config{MaxBodySize: 1000}, serveFunc(echo))
	p := dial(t, s)
	for _, c := range []struct {
		code, size int
		limit      string
	}{{remoting.SendBatchMessage, 1001, "maxMessageSize"}, {remoting.Heartbeat, remoting.MaxFrameSize, "16777216"}} {
		p.send(announce(int32(c.code), c.size))
		refusal := p.next()
		require.EqualValues(t, remoting.MessageIllegal, refusal.Code)
		require.Contains(t, string(refusal.Remark), c.limit)
		p.send(make([]byte, c.size-1))
		require.Zero(t, s.unfinishedBytes())
		p.send([]byte{0})
		require.Len(t, p.call(remoting.SendMessage, make([]byte, 1000)).Body, 1000)
	}
}

func TestReplyOverTheFrameLimitBecomesAnError(t *testing.T) {
	s := listen(t, Config{}, serveFunc(func(call Call, _ *remoting.Frame) {
		call.Reply(remoting.Command{Body: make([]byte, remoting.MaxFrameSize)})
	}))
	require.ErrorContains(t, dial(t, s).call(remoting.GetAllTopics, nil).Err(), "16777216")
	requireBudgetsFree(t, s)
}

func TestMalformedFrameClosesOnlyItsConnection(t *testing.T) {
	s := listen(t, Config{}, serveFunc(echo))
	bystander := dial(t, s)
	for _, garbage := range []string{
		"GET / HTTP/1.1\r\n\r\n", "\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x00\x00\x05\x00\x00\x00\x01{",
		"\x00\x00\x00\x05\x01\x00\x00\x01x", "\x00\xff\x00\x00\x00\x20\x00\x00", "\x7f\xff\xff\xff",
	} {
		p := dial(t, s)
		p.send(append(request(remoting.Heartbeat, 7, nil), garbage...))
		require.EqualValues(t, 7, p.next().Opaque, "what came before the garbage is answered")
		p.awaitClose()
		require.NoError(t, bystander.call(remoting.Heartbeat, nil).Err())
	}
	requireBudgetsFree(t, s)
}

// fragile panics in one callback while it is armed.
type fragile struct {
	at     atomic.Value
	closed atomic.Int32
}

func (f *fragile) reach(callback string) {
	if f.at.CompareAndSwap(callback, "") {
		panic(callback)
	}
}

func (f *fragile) Open(*Conn) Session { f.reach("Open"); return f }
func (f *fragile) EndRead()           { f.reach("EndRead") }
func (f *fragile) Close()             { f.closed.Add(1); f.reach("Close") }

func (f *fragile) Serve(call Call, _ *remoting.Frame) {
	call.Reserve(100)
	f.reach("Serve")
	call.Unreserve(100)
	call.Fail(nil)
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	for callback, sessionsClosed := range map[string]int32{"Open": 0, "Serve": 1, "EndRead": 1, "Close": 1} {
		t.Run(callback, func(t *testing.T) {
			handler := &fragile{}
			s := listen(t, Config{}, handler)
			bystander := dial(t, s)
			require.NoError(t, bystander.call(remoting.Heartbeat, nil).Err())
			handler.at.Store(callback)
			p := dial(t, s)
			_, _ = p.Write(request(remoting.SendMessage, 0, nil))
			if callback == "Close" {
				_ = p.Close()
			}
			p.awaitClose()
			eventually(t, "the panic", func() bool { return handler.at.Load() == "" && s.connections() == 1 })
			require.NoError(t, bystander.call(remoting.Heartbeat, nil).Err())
			require.Equal(t, sessionsClosed, handler.closed.Load())
			requireBudgetsFree(t, s)
		})
	}
}

func TestGoAnswersErrorsAndPanics(t *testing.T) {
	p := dial(t, listen(t, Config{}, serveFunc(func(call Call, request *remoting.Frame) {
		Go(call, request, func(request *remoting.Frame) (remoting.Command, error) {
			if len(request.Body) == 0 {
				panic(errors.New("a bug"))
			}
			return remoting.Command{}, remoting.Errorf(remoting.NoPermission, "%s", request.Body)
		})
	})))
	require.EqualValues(t, remoting.SystemError, p.call(1, nil).Code)
	require.Equal(t, &remoting.Error{Status: remoting.NoPermission, Remark: "no"}, p.call(1, []byte("no")).Err())
}

// holder hands its calls to the test.
func holder(capacity int) (chan Call, serveFunc) {
	calls := make(chan Call, capacity)
	return calls, func(call Call, request *remoting.Frame) {
		if request.Code == remoting.Heartbeat {
			call.Fail(nil)
		} else {
			calls <- call
		}
	}
}

func TestRequestsToTheClient(t *testing.T) {
	calls, handler := holder(2)
	p := dial(t, listen(t, Config{}, handler))
	p.send(request(remoting.PullMessage, 0, nil))
	conn := (<-calls).Conn()
	require.Equal(t, p.LocalAddr().String(), conn.RemoteAddr().String())

	conn.Notify(remoting.Command{Code: remoting.NotifyConsumerIDsChanged})
	require.True(t, p.next().IsOneWay())

	ask := func() chan error {
		outcome := make(chan error, 1)
		go func() {
			response, err := conn.Request(within(t), remoting.Command{Code: remoting.GetConsumerRunningInfo})
			if err == nil {
				err = response.Err()
			}
			outcome <- err
		}()
		return outcome
	}
	outcome := ask()
	head := p.next().Head
	p.send(remoting.Command{Remark: "unasked"}.Append(nil, remoting.Head{Opaque: -1, Flag: remoting.FlagResponse}))
	p.send(remoting.Command{Code: 1, Remark: "mine"}.Append(nil, head.Response(1)))
	require.EqualError(t, <-outcome, "mine")
	require.Empty(t, calls, "responses reach no session")

	outcome = ask()
	p.next()
	require.NoError(t, p.Close())
	require.ErrorContains(t, <-outcome, "disconnected")
	require.ErrorContains(t, <-ask(), "disconnected")
	require.True(t, conn.Closed())
}

func TestDrainRefusesNewWorkAndWaitsForOld(t *testing.T) {
	calls, handler := holder(1)
	s := listen(t, Config{}, handler)
	p := dial(t, s)
	p.send(request(remoting.SendMessage, 1, nil))
	call := <-calls

	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
	defer cancel()
	s.Drain(ctx)
	require.Error(t, ctx.Err(), "a call was open")
	require.EqualValues(t, remoting.ServiceNotAvailable, p.call(remoting.Heartbeat, nil).Code)

	const moreThanASocketHolds = 15 << 20
	call.Reply(remoting.Command{Body: make([]byte, moreThanASocketHolds)})
	var closing sync.WaitGroup
	closing.Go(func() {
		s.Drain(within(t))
		assert.NoError(t, s.Close())
	})
	require.Len(t, p.next().Body, moreThanASocketHolds)
	closing.Wait()
	p.awaitClose()
}

func TestCallsMayFinishAfterTheServerHasClosed(t *testing.T) {
	calls, handler := holder(1)
	s := listen(t, Config{}, handler)
	dial(t, s).send(request(remoting.PullMessage, 1, nil))
	call := <-calls
	require.NoError(t, s.Close())
	require.False(t, call.Reserve(1))
	call.Fail(nil)
	call.Conn().Close()
	requireBudgetsFree(t, s)
}
