package registry

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/apogee-mq/apogee/actors/refusals"
	"github.com/apogee-mq/apogee/cluster/routes"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	// missGrace is how long a missing topic has to appear. The first send to a new topic begins with a miss.
	missGrace = time.Second
	maxMisses = 64 // in one grace
	// maxComparisons bounds the search for what misspelt names may have meant.
	maxComparisons = 200_000
)

// misses are the routes that clients lacked lately, with who asked.
type misses struct {
	mu      sync.Mutex
	waiting []miss
	timer   *time.Timer
}

type miss struct {
	topic  string
	client netip.AddrPort
}

// ReportTo has the routes that clients cannot use listed. Call it before the name server listens.
func (r *Registry) ReportTo(list *refusals.List) { r.refusals = list }

// review notes a route that is missing or of no use, of which a client tells its user little or nothing.
func (r *Registry) review(client netip.AddrPort, topic string, route remoting.TopicRoute) {
	// Clients ask for these unbidden, whether they exist or not.
	if r.refusals == nil || topic == remoting.TemplateTopic || strings.HasPrefix(topic, remoting.RetryPrefix) || strings.HasPrefix(topic, remoting.DLQPrefix) {
		return
	}
	if route.Queues != nil {
		if err := uselessRoute(topic, route); err != nil {
			r.refusals.Record(client, refusals.RequestName(remoting.GetRoute), err)
		}
		return
	}
	m := &r.misses
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.waiting) == 0 {
		m.timer = time.AfterFunc(missGrace, r.reportMisses)
	}
	if next := (miss{fmt.Sprintf("%.255s", topic), client}); len(m.waiting) < maxMisses && !slices.Contains(m.waiting, next) {
		m.waiting = append(m.waiting, next)
	}
}

func uselessRoute(topic string, route remoting.TopicRoute) error {
	var readable, writable, mastered bool
	for _, q := range route.Queues {
		takesSends := q.Perm&remoting.PermWrite != 0 && q.WriteQueues > 0
		readable = readable || q.Perm&remoting.PermRead != 0 && q.ReadQueues > 0
		writable, mastered = writable || takesSends, mastered || takesSends && route.Master(q.BrokerName) != ""
	}
	switch {
	case !writable:
		return remoting.Errorf(remoting.NoPermission, "topic %s takes no sends on any broker, by its perm or the broker's; a producer reports that as no route", topic)
	case !mastered:
		return remoting.Errorf(remoting.ServiceNotAvailable, "no broker of topic %s has a master; a producer reports that as no route", topic)
	case !readable:
		return remoting.Errorf(remoting.NoPermission, "topic %s is readable on no broker, by its perm or the broker's; a consumer gets nothing", topic)
	}
	return nil
}

func (m *misses) take() []miss {
	m.mu.Lock()
	defer m.mu.Unlock()
	waiting := m.waiting
	if m.waiting = nil; m.timer != nil {
		m.timer.Stop()
	}
	return waiting
}

func (r *Registry) reportMisses() {
	waiting := r.misses.take()
	topics, err := look(r, func(t *routes.Table) []string {
		waiting = slices.DeleteFunc(waiting, func(m miss) bool {
			_, found := t.Route(m.topic)
			return found
		})
		if len(waiting) == 0 {
			return nil
		}
		return t.Topics("").Topics
	})
	if err != nil {
		return
	}
	if len(topics)*len(waiting) > maxComparisons {
		topics = nil
	}
	for _, m := range waiting {
		r.refusals.Record(m.client, refusals.RequestName(remoting.GetRoute),
			remoting.Errorf(remoting.TopicNotExist, "no broker has topic %q%s", m.topic, suggestion(m.topic, topics)))
	}
}

func suggestion(wrong string, topics []string) string {
	const slips = 2
	nearest, least := "", slips+1
	for _, topic := range topics {
		if gap := len(topic) - len(wrong); gap <= slips && -gap <= slips {
			if d := levenshtein.ComputeDistance(strings.ToLower(wrong), strings.ToLower(topic)); d < least || d == least && topic < nearest {
				nearest, least = topic, d
			}
		}
	}
	if nearest == "" {
		return ""
	}
	return "; the nearest is " + nearest
}
