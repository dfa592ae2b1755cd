// Package routes is a name server's table of brokers and their topics.
//
// A [Table] is for one goroutine, and reads no clock. Each fact is held once, under its broker group,
// so an interrupted change cannot leave two indexes at odds. What it returns is the caller's.
package routes

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// DefaultExpiry is how long a broker that names no timeout stays registered in silence.
const DefaultExpiry = 120 * time.Second

// Broker identifies one broker process.
type Broker struct {
	Cluster string
	Name    string // of its group
	Addr    string
	ID      int64
}

// Registration is a broker's report of itself.
type Registration struct {
	Broker
	remoting.Registration
	HAAddr       string
	ActingMaster bool
	Complete     bool          // the broker has no topics but these
	Expiry       time.Duration // 0 for the default
	Conn         uint64        // the broker leaves when this connection closes
}

// Table is the routes. Its zero value is empty.
type Table struct {
	// StandIns says that the replicas of a group with epochs pass requests on to its master, or hold them until it has one.
	// While there is none, routes name such a replica in its place, since a client keeps a route for 30 s.
	StandIns bool
	// OwnGroup is known to have epochs, even if this name server has yet to hear from a master of it.
	OwnGroup string

	groups []*group // by name
}

// group is a master and its slaves.
type group struct {
	name, cluster string
	actingMaster  bool
	writeWiped    bool
	epoch         int64             // the highest with which a master has registered
	members       map[int64]*member // by broker id
	topics        map[string]remoting.Queues
}

type member struct {
	Broker
	haAddr  string
	conn    uint64
	version remoting.DataVersion
	stale   bool // the table no longer holds what it registered
	expiry  time.Duration
	seenAt  time.Time
}

func (t *Table) find(name string) (at int, g *group) {
	at, found := slices.BinarySearchFunc(t.groups, name, func(g *group, name string) int { return cmp.Compare(g.name, name) })
	if found {
		g = t.groups[at]
	}
	return at, g
}

// Register adds or refreshes a broker, and takes over r's topics. It tells whether the broker is new.
func (t *Table) Register(r Registration, now time.Time) (joined bool, err error) {
	at, g := t.find(r.Name)
	isNewGroup := g == nil
	if isNewGroup {
		g = &group{name: r.Name, members: map[int64]*member{}, topics: map[string]remoting.Queues{}}
	}
	// Nodes number themselves by their own lists of peers, which differ while one is being replaced.
	for t.StandIns && r.ID != remoting.MasterID && g.members[r.ID] != nil && g.members[r.ID].Addr != r.Addr {
		r.ID++
	}
	if err := t.checkRegistration(g, r); err != nil {
		return false, err
	}
	if r.ID == remoting.MasterID {
		g.epoch = r.Version.StateVersion
	}
	if isNewGroup {
		t.groups = slices.Insert(t.groups, at, g)
	}
	previous := g.members[r.ID]
	maps.DeleteFunc(g.members, func(_ int64, m *member) bool { return m.Addr == r.Addr }) // it may have changed its role
	g.members[r.ID] = &member{
		Broker: r.Broker, haAddr: r.HAAddr, conn: r.Conn, version: r.Version, expiry: cmp.Or(r.Expiry, DefaultExpiry), seenAt: now,
	}
	g.cluster, g.actingMaster = r.Cluster, r.ActingMaster
	if r.ID == remoting.MasterID && (previous == nil || previous.conn != r.Conn) {
		g.writeWiped = false // a wipe is for taking a master out of service, and this one is back
	}
	switch {
	case r.ID != g.first().ID: // a slave's topics count only while nobody is ahead of it
	case r.Complete && r.ID == remoting.MasterID && r.Topics != nil:
		g.topics = r.Topics
	default:
		maps.Copy(g.topics, r.Topics)
	}
	return previous == nil || previous.Addr != r.Addr, nil
}

func (g *group) first() *member { return g.members[slices.Min(slices.Collect(maps.Keys(g.members)))] }

// Master gives the addresses of a group's master, or empty ones.
func (t *Table) Master(brokerName string) (addr, haAddr string) {
	if _, g := t.find(brokerName); g != nil && g.members[remoting.MasterID] != nil {
		master := g.members[remoting.MasterID]
		return master.Addr, master.haAddr
	}
	return "", ""
}

// Heartbeat keeps a broker registered. It returns the version of the broker's topics that the table
// holds; current is false if the broker should register again whatever its version.
func (t *Table) Heartbeat(b Broker, now time.Time) (version remoting.DataVersion, registered, current bool) {
	if _, g := t.find(b.Name); g != nil {
		for _, m := range g.members {
			if m.Addr == b.Addr {
				m.seenAt = now
				return m.version, true, !m.stale
			}
		}
	}
	return version, false, false
}

// Unregister removes a broker and returns it. A group's topics go with its last member.
func (t *Table) Unregister(b Broker) []Broker {
	return t.remove(func(m *member) bool { return m.Name == b.Name && m.Addr == b.Addr })
}

// Disconnect removes the brokers that last registered on a connection.
func (t *Table) Disconnect(conn uint64) []Broker {
	return t.remove(func(m *member) bool { return m.conn == conn })
}

// Expire removes the brokers that have been silent too long, and tells when the next one is due, if any.
func (t *Table) Expire(now time.Time) (gone []Broker, next time.Time) {
	gone = t.remove(func(m *member) bool {
		due := m.seenAt.Add(m.expiry)
		if due.After(now) && (next.IsZero() || due.Before(next)) {
			next = due
		}
		return !due.After(now)
	})
	return gone, next
}

func (t *Table) remove(leaves func(*member) bool) (gone []Broker) {
	t.groups = slices.DeleteFunc(t.groups, func(g *group) bool {
		for id, m := range g.members {
			if leaves(m) {
				delete(g.members, id)
				gone = append(gone, m.Broker)
			}
		}
		return len(g.members) == 0
	})
	return gone
}

// PutTopic adds or changes one topic on registered broker groups: on all of them, or with an error on none.
func (t *Table) PutTopic(topic string, queues []remoting.QueueData) error {
	added := 0
	for _, q := range queues {
		g, err := t.registered(q.BrokerName)
		if err != nil {
			return err
		}
		if err := checkTopic(topic, queuesOf(q)); err != nil {
			return err
		}
		if _, exists := g.topics[topic]; !exists {
			added++
		}
	}
	if err := t.checkRoom(added); err != nil {
		return err
	}
	for _, q := range queues {
		_, g := t.find(q.BrokerName)
		g.topics[topic] = queuesOf(q)
	}
	return nil
}

func queuesOf(q remoting.QueueData) remoting.Queues {
	return remoting.Queues{Read: q.ReadQueues, Write: q.WriteQueues, Perm: q.Perm, SysFlag: q.SysFlag}
}

func (t *Table) registered(brokerName string) (*group, error) {
	if _, g := t.find(brokerName); g != nil {
		return g, nil
	}
	return nil, remoting.Errorf(remoting.SystemError, "no broker named %.255q is registered", brokerName)
}

// WithdrawTopic removes a topic from one group, which no longer has it.
func (t *Table) WithdrawTopic(topic, brokerName string) {
	if _, g := t.find(brokerName); g != nil {
		delete(g.topics, topic)
	}
}

// DeleteTopic removes a topic from a cluster, or from all if that is "". A broker that still has it
// is asked to register again at its next heartbeat.
func (t *Table) DeleteTopic(topic, cluster string) {
	for _, g := range t.groups {
		if _, has := g.topics[topic]; has && (cluster == "" || cluster == g.cluster) {
			delete(g.topics, topic)
			g.first().stale = true
		}
	}
}

// SetWritable hides or restores the write permission of all of a group's topics, and counts them.
func (t *Table) SetWritable(brokerName string, writable bool) int {
	_, g := t.find(brokerName)
	if g == nil {
		return 0
	}
	g.writeWiped = !writable
	return len(g.topics)
}
