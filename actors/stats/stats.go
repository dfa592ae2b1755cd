// Package stats counts the messages and bytes that enter each topic and leave it for each group.
//
// Counting costs one lock for a batch of the log or for a pull, and nothing while the broker is idle.
// The counts are soft state: they begin at zero with the process, and go with their topic or group.
package stats

import (
	"maps"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/state"
)

// Stats is safe for concurrent use, and none of its methods blocks.
type Stats struct {
	tables  func() *state.State
	now     func() time.Time
	started time.Time

	mu              sync.Mutex
	in, out, missed *counter
	topicIn         map[uint32]*counter
	groupOut        map[uint32]map[string]*counter
	days            days
	parking         parking
}

// New counts for the topics and groups in tables. It must be made an observer of the journal.
func New(tables func() *state.State, now func() time.Time) *Stats {
	s := &Stats{
		tables: tables, now: now, started: now(), topicIn: map[uint32]*counter{}, groupOut: map[uint32]map[string]*counter{},
		in: newCounter(windowCount), out: newCounter(windowCount), missed: newCounter(windowCount),
	}
	s.parking = newParking(tables())
	s.days.end = nextMidnight(s.started)
	return s
}

// lock returns how long the broker has run.
func (s *Stats) lock() time.Duration {
	now := s.now()
	s.mu.Lock()
	s.days.advance(now, Totals{In: s.in.total.Messages, Out: s.out.total.Messages})
	return now.Sub(s.started)
}

// Applied counts a batch's messages. A parked message counts when it becomes visible.
func (s *Stats) Applied(changes state.Changes) {
	if len(changes.Topics) == 0 && changes.Kinds&parkingKinds == 0 && !changes.Kinds.Has(entry.DeleteGroup) {
		return
	}
	uptime := s.lock()
	defer s.mu.Unlock()
	if changes.Kinds&parkingKinds != 0 {
		s.parking.count(uptime, s.tables())
	}
	all := Count{Calls: 1}
	for _, change := range changes.Topics {
		if change.Messages > 0 {
			counterOf(s.topicIn, change.ID).add(uptime, Count{change.Messages, change.Bytes, 1})
			all.add(Count{Messages: change.Messages, Bytes: change.Bytes})
		}
		if change.Redefined && s.tables().Topics.WithID(change.ID) == nil {
			delete(s.topicIn, change.ID)
			delete(s.groupOut, change.ID)
		}
	}
	if all.Messages > 0 {
		s.in.add(uptime, all)
	}
	if changes.Kinds.Has(entry.DeleteGroup) {
		s.dropDeletedGroups()
	}
}

// Recovered drops the counts of what no longer exists.
func (s *Stats) Recovered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	topics := s.tables().Topics
	s.parking.pending = s.tables().Timers.View().Pending
	maps.DeleteFunc(s.topicIn, func(id uint32, _ *counter) bool { return topics.WithID(id) == nil })
	maps.DeleteFunc(s.groupOut, func(id uint32, _ map[string]*counter) bool { return topics.WithID(id) == nil })
	s.dropDeletedGroups()
}

func (s *Stats) dropDeletedGroups() {
	groups := s.tables().Groups
	for _, byGroup := range s.groupOut {
		maps.DeleteFunc(byGroup, func(name string, _ *counter) bool { return groups.Named(name) == nil })
	}
}

// Delivered counts the answer to one pull or pop, which may be empty.
func (s *Stats) Delivered(group string, topicID uint32, messages, bytes int) {
	uptime := s.lock()
	defer s.mu.Unlock()
	n := Count{int64(messages), int64(bytes), 1}
	if messages == 0 {
		s.missed.add(uptime, n)
		return
	}
	s.out.add(uptime, n)
	if s.groupOut[topicID][group] == nil {
		if tables := s.tables(); tables.Topics.WithID(topicID) == nil || tables.Groups.Named(group) == nil {
			return // deleted while it was read
		}
		if s.groupOut[topicID] == nil {
			s.groupOut[topicID] = map[string]*counter{}
		}
	}
	counterOf(s.groupOut[topicID], group).add(uptime, n)
}

func counterOf[K comparable](counters map[K]*counter, key K) *counter {
	c := counters[key]
	if c == nil {
		c = newCounter(windowsPerKey)
		counters[key] = c
	}
	return c
}

// In is what has entered a topic.
func (s *Stats) In(topicID uint32) Figures {
	uptime := s.lock()
	defer s.mu.Unlock()
	return s.topicIn[topicID].figures(uptime)
}

// Out is what a group has been given of a topic.
func (s *Stats) Out(group string, topicID uint32) Figures {
	uptime := s.lock()
	defer s.mu.Unlock()
	return s.groupOut[topicID][group].figures(uptime)
}

// Flow is the total that entered a topic, if Group is empty, or else that left it for the group.
type Flow struct {
	TopicID uint32
	Group   string
	Count
}

// Flows lists every total that is not zero, in no order.
func (s *Stats) Flows() []Flow {
	s.mu.Lock()
	defer s.mu.Unlock()
	flows := make([]Flow, 0, len(s.topicIn)+len(s.groupOut))
	for id, c := range s.topicIn {
		flows = append(flows, Flow{id, "", c.total})
	}
	for id, byGroup := range s.groupOut {
		for group, c := range byGroup {
			flows = append(flows, Flow{id, group, c.total})
		}
	}
	return flows
}

// Traffic is the figures of the whole broker.
type Traffic struct {
	Started time.Time
	In, Out Figures
	Missed  Figures // the Calls that found no message
	// Parked messages, without their Bytes. One that is copied forward to outlive its segment counts again.
	TimersIn, TimersOut, HalvesIn Figures
	// The totals as they stood when today and yesterday began, in local time.
	Today, Yesterday Totals
}

// Traffic sums up the broker.
func (s *Stats) Traffic() Traffic {
	uptime := s.lock()
	defer s.mu.Unlock()
	return Traffic{
		Started: s.started, In: s.in.figures(uptime), Out: s.out.figures(uptime), Missed: s.missed.figures(uptime),
		TimersIn: s.parking.timersIn.figures(uptime), TimersOut: s.parking.timersOut.figures(uptime), HalvesIn: s.parking.halvesIn.figures(uptime),
		Today: s.days.today, Yesterday: s.days.yesterday,
	}
}
