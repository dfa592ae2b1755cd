package grpcfront

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// A route in use is looked up again this often, beside the calls. One that has lain for longer is not used.
	routeFresh = 500 * time.Millisecond
	routeStale = 5 * time.Second

	lookUpTimeout = time.Second
)

// master is a broker group's share of a topic.
type master struct {
	name              string
	addrs             []string // to try in turn
	read, write, perm int32
}

func (m *master) readQueues() int32 { return m.queuesIf(remoting.PermRead, m.read) }

func (m *master) writeQueues() int32 { return m.queuesIf(remoting.PermWrite, m.write) }

func (m *master) queuesIf(perm, queues int32) int32 {
	if m.perm&perm == 0 {
		return 0
	}
	return queues
}

// route is where a topic is. It never changes.
type route struct {
	masters []*master    // by name
	own     *state.Topic // as it was then
	at      time.Time
	// blind is why no name server has told of other masters yet.
	blind      error
	refreshing atomic.Bool
}

func (r *route) named(name string) *master {
	if i := slices.IndexFunc(r.masters, func(m *master) bool { return m.name == name }); i >= 0 {
		return r.masters[i]
	}
	return nil
}

// routes holds those of the topics in use.
type routes struct {
	lookUps singleflight.Group
	mu      sync.RWMutex
	byTopic map[string]*route
}

func (r *routes) get(topic string) *route {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byTopic[topic]
}

func (r *routes) put(topic string, found *route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTopic == nil {
		r.byTopic = map[string]*route{}
	}
	if r.byTopic[topic] = found; len(found.masters) == 0 {
		delete(r.byTopic, topic)
	}
}

func (r *routes) forgetUnused(now time.Time) {
	const keptFor = 10 * time.Minute // in case the name servers are gone when it is next needed
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byTopic, func(_ string, old *route) bool { return now.Sub(old.at) > keptFor })
}

func (s *Service) ownTopic(name string) *state.Topic {
	return s.Broker.Journal.Store().Topics.Named(name)
}

// routeOf rarely waits. The route has at least one master.
func (s *Service) routeOf(topic string) (*route, error) {
	known := s.routes.get(topic)
	if known == nil || known.own != s.ownTopic(topic) {
		return s.freshRoute(topic)
	}
	switch age := time.Since(known.at); {
	case age > routeStale:
		return s.freshRoute(topic)
	case age > routeFresh && known.refreshing.CompareAndSwap(false, true):
		go s.freshRoute(topic) //nolint:errcheck // the next call meets it
	}
	return known, nil
}

func (s *Service) freshRoute(topic string) (*route, error) {
	own := s.ownTopic(topic)
	shared, _, _ := s.routes.lookUps.Do(topic, func() (any, error) { return s.lookUp(topic), nil })
	found := shared.(*route)
	if found.own != own { // that lookup began before a change
		found = s.lookUp(topic)
	}
	switch {
	case len(found.masters) > 0:
		return found, nil
	case found.blind != nil:
		return nil, found.blind
	}
	return nil, refuse(mqv2.Code_TOPIC_NOT_FOUND, "no broker has topic %s", topic)
}

// lookUp takes this node's own share from its store, which is ahead of the name servers.
func (s *Service) lookUp(topic string) *route {
	found := &route{own: s.ownTopic(topic)}
	told, err := s.askNameServers(topic)
	for _, q := range told.Queues {
		found.masters = append(found.masters, &master{q.BrokerName, replicas(told, q.BrokerName), q.ReadQueues, q.WriteQueues, q.Perm})
	}
	if err != nil && remoting.StatusOf(err) != remoting.TopicNotExist {
		found.blind = refuse(mqv2.Code_INTERNAL_SERVER_ERROR, "looking up topic %s: %v", topic, err)
		if former := s.routes.get(topic); former != nil {
			found.masters, found.blind = slices.Clone(former.masters), former.blind
		}
	}
	listed := found.named(s.name)
	found.masters = slices.DeleteFunc(found.masters, func(m *master) bool { return m == listed })
	if own := s.ownShare(found.own, listed); own != nil {
		found.masters = append(found.masters, own)
	}
	slices.SortFunc(found.masters, func(a, b *master) int { return cmp.Compare(a.name, b.name) })
	found.at = time.Now()
	s.routes.put(topic, found)
	return found
}

// askNameServers goes on after its caller has given up, so that one that hangs is passed over the next time.
func (s *Service) askNameServers(topic string) (remoting.TopicRoute, error) {
	var told remoting.TopicRoute
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(s.running, relayTimeout)
		defer cancel()
		var err error
		told, err = s.Nodes.Route(ctx, topic)
		done <- err
	}()
	select {
	case err := <-done:
		return told, err
	case <-time.After(lookUpTimeout):
		return remoting.TopicRoute{}, context.DeadlineExceeded
	}
}

func (s *Service) ownShare(topic *state.Topic, listed *master) *master {
	own := master{name: s.name}
	switch {
	case listed != nil && (topic != nil || !s.IsMaster()):
		own = *listed // mqadmin wipeWritePerm changes only what name servers say
	case topic != nil:
		own.perm = topic.Perm & s.Broker.Config().BrokerPermission
	default:
		return nil
	}
	if topic != nil {
		own.read, own.write = topic.ReadQueues, topic.WriteQueues
	}
	if s.Relay != "" {
		own.addrs = []string{s.Relay}
	}
	return &own
}

// replicas lists a group's addresses, the master's first.
func replicas(told remoting.TopicRoute, name string) (addrs []string) {
	for _, b := range told.Brokers {
		if b.Name == name {
			for _, id := range slices.Sorted(maps.Keys(b.Addrs)) {
				addrs = append(addrs, b.Addrs[id])
			}
		}
	}
	return addrs
}

// masterNamed finds the master that a handle names.
func (s *Service) masterNamed(topic, name string) (*master, error) {
	r, err := s.routeOf(topic)
	if err == nil && r.named(name) == nil {
		r, err = s.freshRoute(topic)
	}
	if err != nil {
		return nil, err
	}
	if m := r.named(name); m != nil {
		return m, nil
	}
	return nil, refuse(mqv2.Code_INTERNAL_SERVER_ERROR, "broker %.200q is not among those of topic %s now", name, topic)
}
