package netio

import (
	"bytes"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// flood sends many copies of a request that the handler holds, and counts those refused.
func (p *peer) flood(frame []byte, copies int) (refused int) {
	go func() {
		_, _ = p.Write(append(bytes.Repeat(frame, copies), request(remoting.Heartbeat, -1, nil)...))
	}()
	for response := p.next(); response.Opaque != -1; response = p.next() {
		if refused++; refused == 1 {
			require.EqualValues(p.t, remoting.ServiceNotAvailable, response.Code)
			require.Contains(p.t, string(response.Remark), "maxInFlightBytes")
		}
	}
	return refused
}

func finishAll(calls chan Call) {
	for len(calls) > 0 {
		call := <-calls
		call.Conn().Finish(nil, call)
	}
}

func TestFloodsLeaveRoomForOthers(t *testing.T) {
	for name, c := range map[string]struct {
		frame          []byte
		mustFit, flood int
	}{
		"sends": {request(remoting.SendMessageV2, 0, make([]byte, 1<<20)), 32, 40},
		"pulls": {request(remoting.PullMessage, 0, nil), 100_000, 50_000},
	} {
		t.Run(name, func(t *testing.T) {
			calls, handler := holder(DefaultMaxInFlightBytes/MinRequestCharge + 1000)
			s := listen(t, Config{}, handler)
			first := dial(t, s)
			require.Zero(t, first.flood(c.frame, c.mustFit))
			refused := first.flood(c.frame, c.flood)
			require.Positive(t, refused)
			require.Len(t, calls, c.mustFit+c.flood-refused, "what is refused never reaches the handler")
			require.Positive(t, dial(t, s).flood(c.frame, c.flood))
			for range 8 {
				dial(t, s).flood(c.frame, c.flood/20)
			}

			modest := dial(t, s)
			require.Zero(t, modest.flood(request(remoting.PullMessage, 0, nil), 64))
			require.Zero(t, modest.flood(request(remoting.SendMessage, 0, make([]byte, 1024)), 64))

			finishAll(calls)
			requireBudgetsFree(t, s)
			require.Zero(t, first.flood(c.frame, 1))
		})
	}
}

func TestOneLargeSendFitsATinyBudget(t *testing.T) {
	s := listen(t, Config{MaxInFlightBytes: 1000}, serveFunc(echo))
	require.Len(t, dial(t, s).call(remoting.SendMessage, make([]byte, 1<<20)).Body, 1<<20)
}

func TestAnnouncedBytesCostNothing(t *testing.T) {
	s := listen(t, Config{}, serveFunc(echo))
	header := announce(remoting.Heartbeat, 15<<20)
	for range 50 {
		dial(t, s).send(header)
	}
	eventually(t, "only the headers are charged", func() bool { return s.unfinishedBytes() == int64(50*len(header)) })
	require.Len(t, dial(t, s).call(remoting.SendMessage, make([]byte, DefaultMaxBodySize)).Body, DefaultMaxBodySize)
}

func TestLongestStalledFramesMakeRoom(t *testing.T) {
	const bodySize = 4 << 20
	s := listen(t, Config{MaxInFlightBytes: 48 << 20}, serveFunc(echo))
	almostWhole := append(announce(remoting.SendMessage, bodySize), make([]byte, bodySize-1000)...)
	var stalled []*peer
	for i := range int(s.unfinished.limit / bodySize) {
		stalled = append(stalled, dial(t, s))
		stalled[i].send(almostWhole)
		eventually(t, "it is buffered", func() bool { return s.unfinishedBytes() == int64((i+1)*len(almostWhole)) })
	}
	s.eachConn(func(c *Conn) { // the first stalled long ago, and the others just now
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.readAt += patience; c.remote.String() == stalled[0].LocalAddr().String() {
			c.readAt -= patience + ShortPatience
		}
	})

	good := dial(t, s)
	require.Len(t, good.call(remoting.Heartbeat, make([]byte, bodySize*3/2)).Body, bodySize*3/2)
	stalled[0].awaitClose()
	require.EqualValues(t, remoting.ServiceNotAvailable, stalled[1].next().Code)
	stalled[1].send(make([]byte, 1000))
	require.NoError(t, stalled[1].call(remoting.Heartbeat, nil).Err(), "the rest of its frame was skipped")
	stalled[2].send(make([]byte, 1000))
	require.Len(t, stalled[2].next().Body, bodySize)
}

// bulk answers a pull with 1 MiB if it can reserve that.
func bulk(call Call, _ *remoting.Frame) {
	const size = 1 << 20
	if !call.Reserve(size) {
		call.Reply(remoting.Command{Code: remoting.PullRetryImmediately})
		return
	}
	var e remoting.Encoder
	e.Begin(nil, call.Head().Response(remoting.Success), "")
	call.ReplyBulk(e.End(size), byteslice.Get(size), size)
}

func (s *Server) deafConnections() (n int) {
	s.eachConn(func(c *Conn) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.outbox.stuckFor >= deafAfter {
			n++
		}
	})
	return n
}

func TestClientsThatNeverReadCannotStarveOneThatDoes(t *testing.T) {
	s := listen(t, Config{}, serveFunc(bulk))
	deaf := make([]*peer, 30)
	for i := range deaf {
		deaf[i] = dial(t, s)
	}
	good := dial(t, s)
	eventually(t, "all are connected", func() bool { return s.connections() == len(deaf)+1 })
	// Their pulls go on until the budget is so short that one of them is closed. The peers' deadline ends a failure.
	for pull := request(remoting.PullMessage, 0, nil); s.connections() > len(deaf); {
		for _, p := range deaf {
			_, _ = p.Write(pull)
		}
		response := good.call(remoting.PullMessage, nil)
		require.Contains(t, []int32{remoting.Success, remoting.PullRetryImmediately}, response.Code)
		require.Less(t, s.replies.used.Load(), s.replies.limit+MinBufferBudget)
	}
	eventually(t, "there is room again", func() bool { return !s.replies.crowded() })
	require.Equal(t, 1<<20, len(good.call(remoting.PullMessage, nil).Body))
}

func TestAModestClientsReservationClosesTheWorstReader(t *testing.T) {
	calls, handler := holder(2)
	s := listen(t, Config{}, handler)
	dial(t, s).send(request(remoting.PullMessage, 0, nil))
	deaf := <-calls
	dial(t, s).send(request(remoting.PullMessage, 0, nil))
	modest := <-calls
	nearlyAll := int(s.replies.limit) - 1<<20
	deaf.Reply(remoting.Command{Body: make([]byte, 15<<20)})
	eventually(t, "it is seen not to read", func() bool { return s.deafConnections() == 1 })

	require.True(t, modest.Reserve(nearlyAll))
	require.True(t, deaf.Conn().Closed())
	require.False(t, modest.Reserve(1), "it is modest no longer")
	modest.Unreserve(nearlyAll)
	modest.Fail(nil)
	requireBudgetsFree(t, s)
}

func TestUnreservedRepliesAreBoundedToo(t *testing.T) {
	reply := remoting.Command{Body: make([]byte, 1<<20)}
	s := listen(t, Config{}, serveFunc(func(call Call, _ *remoting.Frame) {
		call.Reply(reply)
		if replies := &call.conn.server.replies; replies.used.Load() > replies.limit+MinBufferBudget {
			t.Errorf("%d bytes are unsent", replies.used.Load())
		}
	}))
	for range 5 {
		dial(t, s).send(bytes.Repeat(request(remoting.GetAllTopics, 0, nil), 40))
	}
	greedy := dial(t, s)
	greedy.send(bytes.Repeat(request(remoting.GetAllTopics, 0, nil), 500))
	greedy.awaitClose()
	require.NoError(t, dial(t, s).call(remoting.GetAllTopics, nil).Err())
}

func TestStalledAndDeafConnectionsAreClosed(t *testing.T) {
	s := listen(t, Config{StallTimeout: 200 * time.Millisecond, MaxBodySize: 1000}, serveFunc(bulk))
	quiet := dial(t, s)
	require.NoError(t, quiet.call(remoting.PullMessage, nil).Err())
	for _, sent := range [][]byte{
		{0, 0}, announce(remoting.SendMessage, 1000), announce(remoting.SendMessage, 1001),
		bytes.Repeat(request(remoting.PullMessage, 0, nil), 25),
	} {
		dial(t, s).send(sent)
	}
	eventually(t, "only the quiet one is left", func() bool { return s.lastID.Load() == 5 && s.connections() == 1 })
	require.NoError(t, quiet.call(remoting.PullMessage, nil).Err())
	requireBudgetsFree(t, s)
}

func TestIdleConnectionsAreClosedUnlessACallIsHeld(t *testing.T) {
	t.Parallel()
	const idleTimeout = DefaultIdleTimeout / 2
	calls, handler := holder(1)
	s := listen(t, Config{IdleTimeout: idleTimeout}, handler)
	waiting, idle := dial(t, s), dial(t, s)
	waiting.send(request(remoting.PullMessage, 0, nil))
	eventually(t, "both are connected, and the call is held", func() bool { return s.connections() == 2 && len(calls) == 1 })
	eventually(t, "one is closed", func() bool {
		s.eachConn(func(c *Conn) { // a timeout short enough to wait for could pass before the call arrives
			c.mu.Lock()
			defer c.mu.Unlock()
			c.activeAt = s.now() - idleTimeout
		})
		return s.connections() < 2
	})
	idle.awaitClose()
	call := <-calls
	call.Fail(nil)
	require.NoError(t, waiting.next().Err())
}

func TestConnectionsOverTheLimitAreToldSo(t *testing.T) {
	s := listen(t, Config{MaxConnections: 1}, serveFunc(echo))
	first := dial(t, s)
	require.NoError(t, first.call(remoting.Heartbeat, nil).Err())
	extra := dial(t, s)
	require.ErrorContains(t, extra.call(remoting.Heartbeat, nil).Err(), "maxConnections, which is 1")
	extra.awaitClose()
	require.NoError(t, first.Close())
	eventually(t, "its place is free", func() bool { return s.connections() == 0 })
	require.NoError(t, dial(t, s).call(remoting.Heartbeat, nil).Err())
}

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	s := listen(t, Config{}, serveFunc(echo))
	old := dial(t, s)
	require.NoError(t, old.call(remoting.Heartbeat, nil).Err())
	var usual unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &usual))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 256, Max: usual.Max}))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &usual)) }()

	var files []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		files = append(files, file)
	}
	free := func(n int) {
		for ; n > 0; n-- {
			require.NoError(t, files[len(files)-1].Close())
			files = files[:len(files)-1]
		}
	}
	free(1)
	var late net.Conn
	eventually(t, "the client gets the last descriptor, and accept none", func() bool {
		var err error
		late, err = net.Dial("tcp", s.Addr().String())
		return err == nil
	})
	defer late.Close()
	require.NoError(t, old.call(remoting.Heartbeat, nil).Err())

	free(10)
	dial(t, s).awaitClose() // the last descriptors are kept for files
	free(len(files))
	require.NoError(t, dial(t, s).call(remoting.Heartbeat, nil).Err())
}

func TestIdleConnectionsCostLittleMemory(t *testing.T) {
	var files unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	conns := int(min(2000, files.Cur/3))
	s := listen(t, Config{}, serveFunc(echo))
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc + stats.StackInuse)
	}
	before := heap()
	for range conns {
		p := dial(t, s)
		require.NoError(t, p.call(remoting.Heartbeat, nil).Err())
		p.frames = nil
	}
	each := (heap() - before) / conns
	t.Logf("%d connections take %d bytes each, the client's end included", conns, each)
	require.Less(t, each, 3<<10)
}
