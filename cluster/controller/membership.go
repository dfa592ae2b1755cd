package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/apogee-mq/apogee/cluster/wait"
)

// hello is how a member without a leader introduces itself, and what it is answered.
type hello struct {
	ID     raft.ServerID
	Peers  []string        // as it is configured
	Voters []raft.ServerID // none before it has joined
}

func (m *Member) hello() hello { return hello{ID: m.id, Peers: m.cfg.Peers, Voters: m.voters()} }

func (m *Member) voters() (ids []raft.ServerID) {
	for _, server := range m.raft.GetConfiguration().Configuration().Servers {
		ids = append(ids, server.ID)
	}
	return ids
}

func (m *Member) peers() (peers []string) {
	for _, id := range m.voters() {
		peers = append(peers, peerOf(id))
	}
	slices.Sort(peers)
	return peers
}

func (m *Member) sayHello(peer string) (hello, error) {
	ctx, cancel := context.WithTimeout(m.ctx, CallTimeout)
	defer cancel()
	own := m.hello()
	return call[hello](ctx, m.client, peer, request{Hello: &own})
}

// seekMembership greets the peers whenever there is no leader. If one of them leads, it admits this member.
func (m *Member) seekMembership() {
	for wait.For(m.ctx, ReportInterval) {
		if leader, _ := m.raft.LeaderWithID(); leader != "" {
			continue
		}
		waiting := ""
		if err := m.form(); err != nil {
			waiting = err.Error()
		}
		m.mu.Lock()
		if waiting != m.waiting && waiting != "" {
			m.cfg.Log.Info().Str("cause", waiting).Msg("this node is not in a controller yet")
		}
		m.waiting = waiting
		m.mu.Unlock()
	}
}

// form has the first peer found the controller, once every peer says that it has never been in one. A majority would
// not do: two nodes with lost stores would found a second cluster while the third was away.
func (m *Member) form() error {
	var servers []raft.Server
	var obstacles []string
	for _, peer := range m.cfg.Peers {
		switch answer, err := m.sayHello(peer); {
		case err != nil:
			obstacles = append(obstacles, fmt.Sprintf("%s does not answer (%v)", peer, innermost(err)))
		case len(answer.Voters) > 0:
			obstacles = append(obstacles, peer+" is in one already, whose leader must admit this node")
		case !slices.Equal(answer.Peers, m.cfg.Peers) || peerOf(answer.ID) != peer:
			obstacles = append(obstacles, fmt.Sprintf("%s calls itself %s and has peers=%s", peer, peerOf(answer.ID), strings.Join(answer.Peers, ",")))
		default:
			servers = append(servers, raft.Server{ID: answer.ID, Address: raft.ServerAddress(answer.ID)})
		}
	}
	switch {
	case len(m.voters()) > 0:
		return nil
	case len(obstacles) > 0:
		return errors.New("a new controller needs all of its peers, and " + strings.Join(obstacles, "; "))
	case m.cfg.Self == m.cfg.Peers[0]:
		return m.await(m.raft.BootstrapCluster(raft.Configuration{Servers: servers}))
	}
	return nil
}

// innermost drops the passing detail of a network error, such as the local port.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (m *Member) greet(from hello) hello {
	own := m.hello()
	isVoter := func(id raft.ServerID) bool { return slices.Contains(own.Voters, id) }
	if !m.leading() || isVoter(from.ID) {
		return own
	}
	if len(from.Voters) > 0 && !slices.ContainsFunc(from.Voters, isVoter) {
		m.faults.Warn().Str("peer", peerOf(from.ID)).Msg("a peer belongs to another controller, and is not admitted")
	} else if m.admitting.CompareAndSwap(false, true) {
		m.workers.Go(func() {
			defer m.admitting.Store(false)
			if err := m.admit(from.ID); err != nil {
				m.faults.Warn().Err(err).Str("peer", peerOf(from.ID)).Msg("a peer could not be admitted to the controller")
			}
		})
	}
	return own
}

// admit makes a voter of a new peer, in place of any that had its address.
func (m *Member) admit(id raft.ServerID) error {
	// A voter that cannot be reached would only raise the majority.
	if answer, err := m.sayHello(peerOf(id)); err != nil || answer.ID != id {
		return errors.Join(errors.New("it is not at the address that it gives"), err)
	}
	if err := m.dismiss(peerOf(id)); err != nil {
		return err
	}
	if err := m.await(m.raft.AddVoter(id, raft.ServerAddress(id), 0, CallTimeout)); err != nil {
		return err
	}
	m.cfg.Log.Info().Str("peer", peerOf(id)).Msg("a peer joined the controller")
	return nil
}

func (m *Member) dismiss(peer string) error {
	for _, id := range m.voters() {
		if peerOf(id) == peer {
			return m.await(m.raft.RemoveServer(id, 0, CallTimeout))
		}
	}
	return nil
}

// remove forgets a dead node: its replica and its vote.
func (m *Member) remove(name string) error {
	m.deciding.Lock()
	defer m.deciding.Unlock()
	if !m.leading() {
		return ErrNotLeader
	}
	running := fmt.Errorf("%s is running; stop it first", name)
	peer, changed := name, []Group{}
	for _, g := range m.groups.all() {
		for _, node := range slices.Sorted(maps.Keys(g.Members)) {
			if node != name && g.Members[node] != name {
				continue
			}
			next, err := g.without(node, m.reports(g))
			if m.reports(g)[node].Silence < DeadAfter {
				return running
			} else if err != nil {
				return err
			}
			peer, changed = g.Members[node], append(changed, next)
			break
		}
	}
	if slices.Contains(m.peers(), peer) {
		if _, err := m.sayHello(peer); err == nil && peer == name {
			return running
		} else if err != nil { // otherwise the peer lives on with a broker at another port
			if err := m.dismiss(peer); err != nil {
				return err
			}
		}
	} else if len(changed) == 0 {
		return fmt.Errorf("the cluster has no node %.200q", name)
	}
	for _, g := range changed {
		if _, err := m.commit(g); err != nil {
			return err
		}
	}
	return nil
}
