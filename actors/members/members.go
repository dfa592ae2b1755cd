// Package members knows which clients are in which groups, and what they subscribe to.
//
// Membership belongs to a connection and is never logged. Every pull looks its subscription up, so the
// table is shared under a lock, and it outlives its actor, which only expires silent clients.
package members

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Limits on what one connection can make the broker remember.
const (
	MaxGroupsPerConnection = 10_000
	MaxBytesPerConnection  = 16 << 20 // of its groups' names and subscriptions
)

// Role tells producer groups from consumer groups, which may share a name.
type Role uint8

// The roles.
const (
	Producer Role = iota
	Consumer
	ProducerClient // the connections whose heartbeats name a producer group, by client id
	HalfSender     // the connections that have sent a half message, by producer group
	Requester      // the connections that have sent a request, by the client id that is to get the reply
)

// Client is who sent a heartbeat.
type Client struct {
	Peer     messages.Peer
	ID       string
	Language remoting.Language
	Version  int32
}

// Member is a client in one group as of its last heartbeat. It never changes; a heartbeat replaces it.
type Member struct {
	Client
	SeenAt time.Time

	// For consumers only.
	ConsumeType, MessageModel, ConsumeFromWhere string
	Subscriptions                               map[string]*Subscription // by topic
}

// size is about the memory that the member takes.
func (m *Member) size() int {
	const perSubscription = 128
	size := len(m.ConsumeType) + len(m.MessageModel) + len(m.ConsumeFromWhere)
	for _, s := range m.Subscriptions {
		size += perSubscription + len(s.Topic) + len(s.Expression) + len(s.ExpressionType)
	}
	return size
}

// memberships is the groups of one connection, with the size of each.
type memberships struct {
	sizes map[groupKey]int
	total int
}

type groupKey struct {
	role Role
	name string
}

// Table is every group's members.
type Table struct {
	log        zerolog.Logger
	wantsNotes func(group string) bool

	mu     sync.RWMutex
	groups map[groupKey]map[uint64]*Member // by peer
	byPeer map[uint64]memberships
}

// NewTable starts empty. wantsNotes says whether a group's consumers are told when to rebalance.
func NewTable(log zerolog.Logger, wantsNotes func(group string) bool) *Table {
	return &Table{log: log, wantsNotes: wantsNotes, groups: map[groupKey]map[uint64]*Member{}, byPeer: map[uint64]memberships{}}
}

// JoinProducers records a producer's heartbeat.
func (t *Table) JoinProducers(client Client, group string, now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	member := &Member{Client: client, SeenAt: now}
	if _, err := t.put(groupKey{ProducerClient, client.ID}, member); err != nil {
		return err
	}
	_, err := t.put(groupKey{Producer, group}, member)
	return err
}

// JoinConsumers records a consumer's heartbeat, and has the group rebalance if it is new or has other topics now.
func (t *Table) JoinConsumers(client Client, data remoting.ConsumerData, now time.Time) error {
	key := groupKey{Consumer, data.Group}
	before := t.member(key, client.Peer)
	member := &Member{
		Client: client, SeenAt: now, Subscriptions: subscribe(data.Subscriptions, before),
		ConsumeType: data.ConsumeType, MessageModel: data.MessageModel, ConsumeFromWhere: data.ConsumeFromWhere,
	}
	t.mu.Lock()
	joined, err := t.put(key, member)
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if joined || before == nil || !sameTopics(before, member) {
		t.notify(key)
	}
	if before == nil || difference(before, member) != "" {
		t.warnOfMismatch(data.Group, member)
	}
	return nil
}

func (t *Table) member(key groupKey, peer messages.Peer) *Member {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.groups[key][peer.ID()]
}

// put drops a heartbeat whose connection has closed meanwhile, or its member would stay for good.
func (t *Table) put(key groupKey, m *Member) (joined bool, err error) {
	peer, size := m.Peer.ID(), len(key.name)+m.size()
	own := t.byPeer[peer]
	sizeBefore, known := own.sizes[key]
	switch own.total += size - sizeBefore; {
	case m.Peer.Closed():
		return false, remoting.Errorf(remoting.SystemError, "the connection has closed")
	case !known && len(own.sizes) >= MaxGroupsPerConnection:
		return false, remoting.Errorf(remoting.InvalidParameter, "the limit of %d groups on one connection is reached", MaxGroupsPerConnection)
	case own.total > MaxBytesPerConnection:
		return false, remoting.Errorf(remoting.InvalidParameter,
			"group %.200q would take this connection's group names and subscriptions past the limit of %d bytes", key.name, MaxBytesPerConnection)
	}
	if t.groups[key] == nil {
		t.groups[key] = map[uint64]*Member{}
	}
	if own.sizes == nil {
		own.sizes = map[groupKey]int{}
	}
	t.groups[key][peer], own.sizes[key], t.byPeer[peer] = m, size, own
	return !known, nil
}

// Leave takes a connection out of one group.
func (t *Table) Leave(peer messages.Peer, role Role, group string) {
	t.removeAll(func(remove func(groupKey, uint64)) {
		remove(groupKey{role, group}, peer.ID())
		if role == Producer {
			remove(groupKey{HalfSender, group}, peer.ID())
		}
	})
}

// Disconnect takes a closed connection out of all its groups.
func (t *Table) Disconnect(peer messages.Peer) {
	t.removeAll(func(remove func(groupKey, uint64)) {
		for key := range t.byPeer[peer.ID()].sizes {
			remove(key, peer.ID())
		}
	})
}

// Expire removes the members that were last seen before a time.
func (t *Table) Expire(before time.Time) {
	t.removeAll(func(remove func(groupKey, uint64)) {
		for key, group := range t.groups {
			for peer, member := range group {
				if member.SeenAt.Before(before) {
					remove(key, peer)
				}
			}
		}
	})
}

// removeAll runs choose under the lock, and then tells the groups that lost members.
func (t *Table) removeAll(choose func(remove func(groupKey, uint64))) {
	left := map[groupKey][]string{}
	t.mu.Lock()
	choose(func(key groupKey, peer uint64) {
		own := t.byPeer[peer]
		size, known := own.sizes[key]
		if !known {
			return
		}
		left[key] = append(left[key], t.groups[key][peer].ID)
		if delete(t.groups[key], peer); len(t.groups[key]) == 0 {
			delete(t.groups, key)
		}
		delete(own.sizes, key)
		if t.byPeer[peer] = (memberships{own.sizes, own.total - size}); len(own.sizes) == 0 {
			delete(t.byPeer, peer)
		}
	})
	t.mu.Unlock()
	for key, ids := range left {
		if key.role == Consumer && !t.areMembers(key.name, ids) {
			t.notify(key)
		}
	}
}

// areMembers is true of clients that have lost one of several connections, such as one that a replica passed on.
// Told to rebalance, the Go client would ask that replica, and on failing drop its queues for up to 20 s.
func (t *Table) areMembers(group string, ids []string) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		return t.Consumers(group, func(m *Member) bool { return m.ID == id }) == nil
	})
}

// Rebalance has a group's consumers share out its queues again.
func (t *Table) Rebalance(group string) { t.notify(groupKey{Consumer, group}) }

func (t *Table) notify(key groupKey) {
	if key.role != Consumer || !t.wantsNotes(key.name) {
		return
	}
	note := remoting.Command{Code: remoting.NotifyConsumerIDsChanged, Fields: map[string]string{"consumerGroup": key.name}}
	for _, member := range t.Consumers(key.name, func(m *Member) bool { return m.MessageModel != remoting.Broadcasting }) {
		member.Peer.Notify(note)
	}
}

// Consumers picks some of a group's members, in no order. A group may have thousands, which [Table.Of] would sort.
// The test runs under the table's lock.
func (t *Table) Consumers(group string, wanted func(*Member) bool) (picked []*Member) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, member := range t.groups[groupKey{Consumer, group}] {
		if wanted(member) {
			picked = append(picked, member)
		}
	}
	return picked
}

// Of lists a group's members, sorted by client id.
func (t *Table) Of(role Role, group string) []*Member {
	t.mu.RLock()
	all := slices.Collect(maps.Values(t.groups[groupKey{role, group}]))
	t.mu.RUnlock()
	slices.SortFunc(all, func(a, b *Member) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Peer.ID(), b.Peer.ID()))
	})
	return all
}

// ConsumerIDs lists a group's client ids, sorted. A client that has reconnected counts once,
// or the group would leave queues to a member that is not there.
func (t *Table) ConsumerIDs(group string) []string {
	var ids []string
	for _, member := range t.Of(Consumer, group) {
		ids = append(ids, member.ID)
	}
	return slices.Compact(ids)
}

// Groups lists the groups that have members, sorted.
func (t *Table) Groups(role Role) (names []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key := range t.groups {
		if key.role == role {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return names
}
