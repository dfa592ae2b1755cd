package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// LoadQueues is how many queues the topic of a [Load] needs.
const LoadQueues = 2

const loadWriters = 8

// Load keeps sends in flight and remembers what was acknowledged, to check the store against later.
// It never repeats a send, so any double is the broker's.
type Load struct {
	t       testing.TB
	topic   string
	stop    func()
	writers sync.WaitGroup

	mu       sync.Mutex
	sent     [loadWriters]int
	acked    map[string]place // by body
	refusals map[int32]string // a remark for each status
	broken   error
}

type place struct{ queue, offset int64 }

// NewLoad prepares a load on a topic that nothing else writes to.
func NewLoad(t testing.TB, topic string) *Load {
	l := &Load{t: t, topic: topic, stop: func() {}, acked: map[string]place{}, refusals: map[int32]string{}}
	t.Cleanup(func() { _ = l.Stop() })
	return l
}

// Start sends on conn until [Load.Stop], or until the connection fails. A stopped load can start again.
func (l *Load) Start(conn *Conn) {
	running, stop := context.WithCancel(context.Background())
	l.stop, l.broken = stop, nil
	for writer := range loadWriters {
		l.writers.Go(func() {
			for running.Err() == nil && l.send(conn, writer) {
				time.Sleep(time.Millisecond) // leaves the processor to the tests beside this one
			}
		})
	}
}

func (l *Load) send(conn *Conn, writer int) bool {
	l.sent[writer]++
	body := loadBody(writer, l.sent[writer])
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	response, err := conn.Call(ctx, SendRequest(l.topic, body, Fields{"queueId": writer % LoadQueues}))

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		l.broken = err
	case response.Code == remoting.Success:
		fields := response.Fields.Reader()
		l.acked[body] = place{fields.Int64Or("queueId", -1), fields.Int64Or("queueOffset", -1)}
	default:
		l.refusals[response.Code] = string(response.Remark)
	}
	return err == nil
}

func loadBody(writer, sequence int) string {
	return fmt.Sprintf("%d %d %s", writer, sequence, strings.Repeat("x", sequence*37%500))
}

// AwaitMore waits until n more sends have been acknowledged.
func (l *Load) AwaitMore(n int) {
	l.t.Helper()
	count := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		require.NoError(l.t, l.broken)
		return len(l.acked)
	}
	goal := count() + n
	Await(l.t, "sends to be acknowledged", func() bool { return count() >= goal })
}

// Stop waits for the sends in flight, and tells why one got no response, if any did not.
func (l *Load) Stop() error {
	l.stop()
	l.writers.Wait()
	return l.broken
}

// Verify reads the topic of a stopped load. Every acknowledged message must be at the offset that
// its producer was told, none damaged, doubled or out of order, and every refusal one that clients retry.
func (l *Load) Verify(conn *Conn) {
	l.t.Helper()
	for status, remark := range l.refusals {
		require.Contains(l.t, []int32{remoting.SystemError, remoting.ServiceNotAvailable}, status, remark)
	}
	stored := map[string]place{}
	var last [loadWriters]int
	for queue := range LoadQueues {
		var newest int64
		for _, told := range l.acked {
			if told.queue == int64(queue) {
				newest = max(newest, told.offset)
			}
		}
		conn.AwaitOffset(l.topic, queue, newest)
		for offset, r := range conn.ReadQueue(l.topic, queue) {
			require.EqualValues(l.t, offset, r.QueueOffset(), "queue %d has a gap", queue)
			var writer, sequence int
			_, err := fmt.Sscan(string(r.Body()), &writer, &sequence)
			require.NoError(l.t, err)
			require.Equal(l.t, loadBody(writer, sequence), string(r.Body()))
			require.Greater(l.t, sequence, last[writer], "queue %d offset %d is doubled or out of order", queue, offset)
			last[writer], stored[string(r.Body())] = sequence, place{int64(queue), int64(offset)}
		}
	}
	require.NotEmpty(l.t, l.acked)
	for body, told := range l.acked {
		found, ok := stored[body]
		require.True(l.t, ok, "the message acknowledged at %+v is lost", told)
		require.Equal(l.t, told, found)
	}
}
