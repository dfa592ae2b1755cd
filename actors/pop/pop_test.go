package pop_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const topic, group = "orders", "billing"

func popRequest(count, invisible int, ordered bool) remoting.Command {
	return daemontest.Request(remoting.PopMessage, "consumerGroup", group, "topic", topic, "queueId", -1,
		"maxMsgNums", count, "invisibleTime", invisible, "pollTime", 20, "order", ordered)
}

func receiptRequest(code int32, reply *remoting.Frame, m record.Record, invisible int) remoting.Command {
	handle := fmt.Sprintf("0 %s 1 %s 0 b 0 0", reply.Fields.Get("popTime"), reply.Fields.Get("reviveQid"))
	return daemontest.Request(code, "consumerGroup", group, "topic", topic, "queueId", m.QueueID(), "offset", m.QueueOffset(),
		"extraInfo", handle, "invisibleTime", invisible)
}

// ledger is what the clients have been told, by body. Its clock counts events.
type ledger struct {
	clock atomic.Int64

	mu      sync.Mutex
	sent    map[string]bool
	tried   map[string]bool  // an ack was sent, and may have taken effect
	ackedAt map[string]int64 // when an ack was first answered with success
	seen    map[string][]sighting
}

type sighting struct {
	poppedAt int64
	retries  int32
}

func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

// consume pops once, and acks, hands back or drops each message.
func (l *ledger) consume(t *testing.T, r *daemontest.Rig, random *rand.Rand, ordered bool) (got int) {
	const invisible = 30
	askedAt := l.clock.Add(1)
	reply, err := r.Call(popRequest(1+random.IntN(8), invisible, ordered))
	if err != nil {
		return 0
	}
	poppedAt, _ := remoting.ParseInt(reply.Fields.Get("popTime"))
	for m := range pop.Records(reply.Body) {
		body, action := string(m.Body()), random.IntN(10)
		got++
		l.locked(func() {
			if at := l.ackedAt[body]; at != 0 {
				assert.Less(t, askedAt, at, "%s came back after its ack", body)
			}
			for _, other := range l.seen[body] { // in any order, since a client may be slow
				assert.GreaterOrEqual(t, max(poppedAt-other.poppedAt, other.poppedAt-poppedAt), int64(invisible), "%s came back while it was hidden", body)
				assert.Equal(t, cmp.Compare(poppedAt, other.poppedAt), cmp.Compare(m.ReconsumeTimes(), other.retries), "the attempts of %s", body)
			}
			l.seen[body], l.tried[body] = append(l.seen[body], sighting{poppedAt, m.ReconsumeTimes()}), l.tried[body] || action < 7
		})
		if action == 7 {
			_, _ = r.Call(receiptRequest(remoting.ChangeInvisibleTime, reply, m, invisible))
		} else if action < 7 {
			if answer, err := r.Call(receiptRequest(remoting.AckMessage, reply, m, 0)); err == nil && answer.Code == remoting.Success {
				l.locked(func() {
					if l.ackedAt[body] == 0 {
						l.ackedAt[body] = l.clock.Add(1)
					}
				})
			}
		}
	}
	return got
}

func TestUnackedComeBackAndAckedNeverAcrossFaults(t *testing.T) {
	const queues = 3
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, random, ordered := daemontest.Start(t, seed), rand.New(rand.NewPCG(seed, 0)), seed%2 == 1
			r.NewTopic(topic, queues)
			r.NewGroup(group)
			l := &ledger{sent: map[string]bool{}, tried: map[string]bool{}, ackedAt: map[string]int64{}, seen: map[string][]sighting{}}

			for round := range 8 {
				var clients sync.WaitGroup
				var stop atomic.Bool
				for client := range 4 {
					own := rand.New(rand.NewPCG(random.Uint64(), 0))
					clients.Go(func() {
						for i := 0; !stop.Load(); i++ {
							body := fmt.Sprint(round, "-", client, "-", i)
							if reply, err := r.Call(daemontest.SendRequest(topic, own.IntN(queues), body)); err == nil && reply.Code == remoting.Success {
								l.locked(func() { l.sent[body] = true })
							}
							l.consume(t, r, own, ordered)
						}
					})
				}
				faultAt := l.clock.Load() + 10 + random.Int64N(60)
				r.Await("some traffic", func() bool { return l.clock.Load() >= faultAt })
				victim := []string{"", "", "pop", "dispatch", "all"}[random.IntN(5)]
				switch victim {
				case "":
					r.Disk.CutPower()
				case "all":
					r.Restart()
				default:
					r.Crash(victim)
				}
				stop.Store(true)
				if clients.Wait(); victim == "" {
					r.PowerLoss()
				}
			}

			for queue := range queues {
				r.Await("the committed offset to reach the end", func() bool {
					for l.consume(t, r, random, ordered) > 0 {
					}
					end := r.Ask(daemontest.Request(remoting.GetMaxOffset, "topic", topic, "queueId", queue))
					committed := r.Ask(daemontest.Request(remoting.QueryConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", queue))
					return end.Code == remoting.Success && string(end.Fields.Get("offset")) == string(committed.Fields.Get("offset"))
				})
			}
			require.NotEmpty(t, l.sent)
			for body := range l.sent {
				require.True(t, l.tried[body], "%s was lost without an ack", body)
			}
		})
	}
}

func TestExpiredDeliveriesBlockNothing(t *testing.T) {
	r := daemontest.Start(t, 1, func(c *settings.Config) { c.FileReservedTime = time.Millisecond })
	r.NewTopic(topic, 1)
	r.NewTopic("filler", 1)
	r.Do(daemontest.SendRequest(topic, 0, "old"))
	r.Do(popRequest(1, 3_600_000, true))
	r.Await("the message to expire", func() bool {
		r.Do(daemontest.SendRequest("filler", 0, strings.Repeat("x", 40<<10)))
		r.Do(daemontest.Request(remoting.DeleteExpiredCommitLog))
		return string(r.Do(daemontest.Request(remoting.GetMinOffset, "topic", topic, "queueId", 0)).Fields.Get("offset")) == "1"
	})
	r.Config.FileReservedTime = time.Hour
	r.Restart()

	r.Do(daemontest.SendRequest(topic, 0, "new"))
	request := popRequest(1, 1000, true)
	request.Fields["pollTime"] = "0"
	require.Equal(t, "new", string(record.At(r.Do(request).Body).Body()))
}
