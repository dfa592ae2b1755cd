package members

import (
	"time"

	"github.com/apogee-mq/apogee/messages"
)

// maxLearnedName bounds a name that comes from a message's properties.
const maxLearnedName = 1024

// Learn records what a send says of its connection, since a producer may send long before its first heartbeat.
// The role is [HalfSender] or [Requester]. It is cheap enough to call for every message.
func (t *Table) Learn(peer messages.Peer, role Role, name []byte, now time.Time) {
	const refreshAfter = time.Second
	if peer == nil || len(name) > maxLearnedName {
		return
	}
	t.mu.RLock()
	known := t.groups[groupKey{role, string(name)}][peer.ID()]
	t.mu.RUnlock()
	if known != nil && now.Sub(known.SeenAt) < refreshAfter {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.put(groupKey{role, string(name)}, &Member{Peer: peer, SeenAt: now}) // the send itself is sound
}

// Producers lists the connections that can be asked about each producer group's transactions.
func (t *Table) Producers() map[string][]messages.Peer {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := map[string][]messages.Peer{}
	for key, group := range t.groups {
		for peer, member := range group {
			if key.role == Producer || key.role == HalfSender && t.groups[groupKey{Producer, key.name}][peer] == nil {
				all[key.name] = append(all[key.name], member.Peer)
			}
		}
	}
	return all
}
