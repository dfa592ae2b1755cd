package grpcfront

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/netio/relay"
)

const (
	// watchFor is short, so that a watch on a master that has hung is soon made anew.
	watchFor = time.Second
	// maxWatched bounds the masters that one receive watches at a time.
	maxWatched = 64
)

// watchKey is what makes receives alike, so that they share a watch.
type watchKey struct {
	master, addr       string
	user, group, topic string
	client             string
	filterType         mqv2.FilterType
	expression         string
}

func watchKeyOf(c *call, m *master, r *mqv2.ReceiveMessageRequest) watchKey {
	key := watchKey{
		master: m.name, user: c.userName(), client: c.service.watcherOf(c), group: r.Group.Name, topic: r.MessageQueue.Topic.Name,
		filterType: r.FilterExpression.GetType(), expression: r.FilterExpression.GetExpression(),
	}
	if len(m.addrs) > 0 {
		key.addr = m.addrs[0]
	}
	return key
}

// news is how a watch ended.
type news struct {
	key    watchKey
	master *master
	ready  bool
	err    error
}

// watches are the questions to masters that are open, and who waits for each.
type watches struct {
	mu   sync.Mutex
	open map[watchKey][]chan<- news
}

// subscribe has one piece of news sent to a channel that has room for it. It keeps the request.
func (s *Service) subscribe(c *call, key watchKey, m *master, r *mqv2.ReceiveMessageRequest, to chan<- news) {
	w := &s.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[watchKey][]chan<- news{}
	}
	if w.open[key] = append(w.open[key], to); len(w.open[key]) > 1 {
		return
	}
	ctx, cancel := context.WithTimeout(s.running, watchFor+relay.Patience+dialTimeout)
	watcher := c.under(ctx)
	r.LongPollingTimeout, r.AttemptId = durationpb.New(watchFor), nil
	go func() {
		defer cancel()
		began := time.Now()
		answer, err := s.ops.watch.at(watcher, m, r)
		if !answer.GetReady() {
			time.Sleep(retryPause - time.Since(began)) // one that ends at once is not asked again at once
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, subscriber := range w.open[key] {
			subscriber <- news{key, m, answer.GetReady(), err}
		}
		delete(w.open, key)
	}()
}
