//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	plainTopic, timerTopic, transactionTopic, offsetTopic = "plain", "timers", "transactions", "offsets"

	plainQueues, offsetQueues = 4, 1024
	producers                 = 8
	group                     = "faults"
	// laterBy is how long timers and transactions stay open at most, so that they span faults.
	laterBy = 2 * time.Second
)

func messageQueues() []queue {
	queues := []queue{{timerTopic, 0}, {transactionTopic, 0}}
	for id := range plainQueues {
		queues = append(queues, queue{plainTopic, id})
	}
	return queues
}

// workload sends each message once only, so a second copy is the cluster's doing.
type workload struct {
	cluster      *cluster
	history      *history
	acknowledged atomic.Int64
	cancel       func()
	workers      sync.WaitGroup
}

func startWorkload(ctx context.Context, c *cluster) (*workload, error) {
	for topic, queues := range map[string]int{plainTopic: plainQueues, timerTopic: 1, transactionTopic: 1, offsetTopic: offsetQueues} {
		if err := await(ctx, "a topic", func() error {
			_, err := c.call(ctx, c.nodes[0].broker, command(remoting.UpdateTopic,
				"topic", topic, "readQueueNums", queues, "writeQueueNums", queues, "perm", remoting.PermRead|remoting.PermWrite))
			return err
		}); err != nil {
			return nil, err
		}
	}
	w := &workload{cluster: c, history: newHistory()}
	running, cancel := context.WithCancel(ctx)
	w.cancel = cancel
	repeat := func(pause time.Duration, step func(to string) error) {
		w.workers.Go(func() {
			// Like a real client's, the address is kept while it works, even after that node has been deposed.
			for to := c.nodes[0].broker; wait.For(running, pause); {
				if step(to) != nil && wait.For(running, 20*time.Millisecond) {
					to = w.reroute(running)
				}
			}
		})
	}
	for producer := range producers {
		repeat(2*time.Millisecond, func(to string) error {
			_, err := w.send(ctx, to, &message{queue: queue{plainTopic, producer % plainQueues}, producer: producer + 1}, nil)
			return err
		})
	}
	repeat(20*time.Millisecond, func(to string) error { return w.schedule(ctx, to) })
	repeat(20*time.Millisecond, func(to string) error { return w.transact(ctx, to) })
	repeat(20*time.Millisecond, func(to string) error { return w.commitOffset(ctx, to) })
	for _, n := range c.nodes {
		next := map[queue]int64{}
		repeat(30*time.Millisecond, func(string) error {
			for _, q := range messageQueues() {
				seen, _ := c.read(running, n, q, next[q]) // the node is often down
				w.history.saw(q, next[q], seen)
				next[q] += int64(len(seen))
			}
			return nil
		})
	}
	return w, nil
}

// stop returns once every transaction has been ended.
func (w *workload) stop() {
	w.cancel()
	w.workers.Wait()
}

// reroute asks any name server, or now and then tries any node, as a client with an old route would.
func (w *workload) reroute(ctx context.Context) string {
	n := w.cluster.nodes[rand.IntN(len(w.cluster.nodes))]
	if routed, err := w.cluster.routedMaster(ctx, n); err == nil && rand.IntN(4) > 0 {
		return routed
	}
	return n.broker
}

func (w *workload) probe(ctx context.Context, to string) error {
	_, err := w.send(ctx, to, &message{queue: queue{plainTopic, 0}}, nil)
	return err
}

func (w *workload) send(ctx context.Context, to string, m *message, properties record.Properties) (*remoting.Frame, error) {
	id := w.history.add(m)
	sysFlag := 0
	if m.topic == transactionTopic {
		sysFlag = record.FlagPrepared
	}
	request := command(remoting.SendMessage, "producerGroup", group, "topic", m.topic, "queueId", m.id, "sysFlag", sysFlag,
		"bornTimestamp", time.Now().UnixMilli(), "properties", string(properties.With(record.PropertyUniqKey, uniqueKey(id))))
	request.Body = bodyOf(id)
	response, err := w.cluster.call(ctx, to, request)
	if err != nil {
		return nil, err
	}
	fields := response.Fields.Reader()
	w.history.change(func() { m.acknowledged, m.offset = true, fields.Int64("queueOffset") })
	w.acknowledged.Add(1)
	return response, nil
}

func uniqueKey(id int) string { return fmt.Sprintf("%032X", id) }

func (w *workload) schedule(ctx context.Context, to string) error {
	due := time.Now().Add(rand.N(laterBy)).UnixMilli()
	_, err := w.send(ctx, to, &message{queue: queue{timerTopic, 0}, due: due}, record.Properties{}.With("TIMER_DELIVER_MS", fmt.Sprint(due)))
	return err
}

func (w *workload) transact(ctx context.Context, to string) error {
	const commit, rollBack = 8, 12
	m := &message{queue: queue{transactionTopic, 0}, commits: rand.IntN(3) > 0}
	response, err := w.send(ctx, to, m, record.Properties{}.With(record.PropertyHalf, "true").With(record.PropertyProducerGroup, group))
	if err != nil {
		return err
	}
	_, position, err := record.ParseID(string(response.Fields.Get("msgId")))
	if err != nil {
		w.history.violate("the id of half message %d: %v", m.number, err)
		return err
	}
	verdict := rollBack
	if m.commits {
		verdict = commit
	}
	end := command(remoting.EndTransaction, "producerGroup", group, "topic", m.topic, "tranStateTableOffset", m.offset,
		"commitLogOffset", position, "commitOrRollback", verdict, "msgId", uniqueKey(m.number), "transactionId", uniqueKey(m.number))
	w.workers.Go(func() {
		wait.For(ctx, rand.N(laterBy))
		if err := await(ctx, "the end of a transaction", func() error {
			_, err := w.cluster.call(ctx, to, end)
			if status := remoting.StatusOf(err); status == remoting.ServiceNotAvailable || err != nil && !isRefusal(err) {
				to = w.reroute(ctx)
				wait.For(ctx, 100*time.Millisecond)
				return err
			} else if err != nil {
				w.history.violate("acknowledged half message %d is unknown to the master: %v", m.number, err)
			}
			return nil
		}); err != nil && ctx.Err() == nil {
			w.history.violate("%v", err)
		}
	})
	return nil
}

func isRefusal(err error) bool {
	_, is := errors.AsType[*remoting.Error](err)
	return is
}

// offsetRequest is about the nth commit. Each has a group and queue of its own, so that no later one hides its loss.
func offsetRequest(code int32, n int) remoting.Command {
	return command(code, "consumerGroup", fmt.Sprint(group, n/offsetQueues), "topic", offsetTopic, "queueId", n%offsetQueues,
		"commitOffset", n+1, "setZeroIfNotFound", false)
}

func (w *workload) commitOffset(ctx context.Context, to string) error {
	h := w.history
	n := len(h.offsets) // only this goroutine changes it
	if n%offsetQueues == 0 {
		if _, err := w.cluster.call(ctx, to, remoting.Command{Code: remoting.UpdateGroup, Body: fmt.Appendf(nil, `{"groupName":"%s%d"}`, group, n/offsetQueues)}); err != nil {
			return err
		}
	}
	_, err := w.cluster.call(ctx, to, offsetRequest(remoting.UpdateConsumerOffset, n))
	h.change(func() { h.offsets = append(h.offsets, err == nil) })
	return err
}

// read returns a node's own copy of a queue from an offset on.
func (c *cluster) read(ctx context.Context, n *node, q queue, offset int64) (all []stored, err error) {
	const bringsFilter = 4
	for {
		response, err := c.call(ctx, n.broker, command(remoting.PullMessage, "consumerGroup", "TOOLS_CONSUMER", "topic", q.topic, "queueId", q.id,
			"queueOffset", offset+int64(len(all)), "maxMsgNums", 1024, "sysFlag", bringsFilter, "subscription", "*"))
		if remoting.StatusOf(err) == remoting.PullNotFound {
			return all, nil
		} else if err != nil {
			return all, err
		}
		for rest := response.Body; len(rest) > 0; {
			var r record.Record
			if r, rest, err = record.Cut(rest); err != nil {
				return all, err
			}
			if want := offset + int64(len(all)); r.QueueOffset() != want {
				return all, fmt.Errorf("%v: offset %d came in place of %d", q, r.QueueOffset(), want)
			}
			all = append(all, stored{number: numberOf(r.Body()), position: r.Position(), storeTime: r.StoreTime()})
		}
	}
}
