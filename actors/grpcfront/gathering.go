package grpcfront

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogee-mq/apogee/messages/mqv2"
)

// gathering is one receive's search for messages. A pop is held only on this node, where it ends with the call. Other
// masters are watched, which takes nothing, and popped once they have something.
type gathering struct {
	*call
	request *mqv2.ReceiveMessageRequest
	until   time.Time

	news     chan news
	watching map[watchKey]bool
	failures map[string]error // each master's last word, if it was one
}

func (g *gathering) gather() (*mqv2.Taken, error) {
	s := g.service
	for first := true; ; first = false {
		masters, err := g.masters()
		if err != nil {
			return nil, err
		}
		var taken *mqv2.Taken
		if len(masters) == 1 && s.isHere(masters[0].name) {
			if taken = g.hold(masters[0]); isPassing(g.failures[s.name]) {
				g.await(nil, retryPause)
			}
		} else if taken = g.takeAtOnce(masters, first); taken == nil {
			taken = g.watch(masters)
		}
		if taken != nil {
			return taken, nil
		}
		over := !time.Now().Before(g.until) || g.Err() != nil || s.running.Err() != nil
		if err := g.failure(masters); over || err != nil && !isPassing(err) {
			return nil, err
		}
	}
}

// masters lists those to take from, the one that the client named first. A push consumer holds a receive for each.
func (g *gathering) masters() ([]*master, error) {
	queue := g.request.MessageQueue
	found, err := g.service.routeOf(queue.Topic.Name)
	if err != nil {
		return nil, err
	}
	masters := slices.DeleteFunc(slices.Clone(found.masters), func(m *master) bool { return m.readQueues() == 0 })
	if len(masters) == 0 {
		return nil, errUnreadable(queue.Topic.Name)
	}
	if i := slices.IndexFunc(masters, func(m *master) bool { return m.name == queue.Broker.GetName() }); i >= 0 {
		if masters[0], masters[i] = masters[i], masters[0]; g.request.AutoRenew {
			return masters[:1], nil
		}
	}
	return masters, nil
}

// failure is nil unless every master has failed.
func (g *gathering) failure(masters []*master) (err error) {
	for _, m := range masters {
		failure := g.failures[m.name]
		if failure == nil {
			return nil
		}
		if err == nil || isPassing(failure) {
			err = failure
		}
	}
	return err
}

func (g *gathering) note(masterName string, err error) {
	if g.failures == nil && err != nil {
		g.failures = map[string]error{}
	}
	if g.failures != nil {
		g.failures[masterName] = err
	}
}

// hold waits on this node for as long as it is the only master. A push consumer learns of others from its assignments.
func (g *gathering) hold(own *master) *mqv2.Taken {
	if !g.request.AutoRenew {
		g.stays = func() bool {
			masters, err := g.masters()
			return err != nil || len(masters) == 1 && masters[0].name == own.name
		}
		defer func() { g.stays = nil }()
	}
	return g.take(own, time.Until(g.until))
}

// take returns nil unless there are messages.
func (g *gathering) take(m *master, wait time.Duration) *mqv2.Taken {
	g.request.LongPollingTimeout = durationpb.New(max(wait, 0))
	taken, err := g.service.ops.take.at(g.call, m, g.request)
	if g.note(m.name, err); err != nil || len(taken.Records) == 0 {
		g.finish()
		return nil
	}
	if g.release == nil { // another node read them
		size := len(taken.Records)
		g.service.replies.overdraw(size)
		g.release = func() { g.service.replies.give(size) }
	}
	return taken
}

// takeAtOnce gives the named master its turn, and all of them if there is no time to watch.
func (g *gathering) takeAtOnce(masters []*master, first bool) *mqv2.Taken {
	if !first {
		return nil
	}
	if time.Until(g.until) > retryPause {
		masters = masters[:1]
	}
	for _, m := range masters {
		if len(masters) == 1 && time.Until(g.until) <= retryPause || !g.service.health.avoids(m.name) {
			if taken := g.take(m, 0); taken != nil {
				return taken
			}
		}
	}
	return nil
}

// watch waits for one master's news.
func (g *gathering) watch(masters []*master) *mqv2.Taken {
	if !time.Now().Before(g.until) {
		return nil
	}
	if g.news == nil {
		g.news, g.watching = make(chan news, maxWatched), map[watchKey]bool{}
	}
	for _, m := range masters {
		if key := watchKeyOf(g.call, m, g.request); !g.watching[key] && len(g.watching) < maxWatched {
			g.watching[key] = true
			g.service.subscribe(g.call, key, m, proto.CloneOf(g.request), g.news)
		}
	}
	n, heard := g.await(g.news, routeFresh)
	if !heard {
		return nil
	}
	delete(g.watching, n.key)
	if g.note(n.master.name, n.err); !n.ready {
		return nil
	}
	taken := g.take(n.master, 0)
	if g.failures[n.master.name] != nil {
		g.await(nil, retryPause)
	}
	return taken
}

func (g *gathering) await(from <-chan news, longest time.Duration) (n news, heard bool) {
	select {
	case n = <-from:
		return n, true
	case <-time.After(min(longest, time.Until(g.until))):
	case <-g.Done():
	case <-g.service.running.Done():
	}
	return n, false
}
