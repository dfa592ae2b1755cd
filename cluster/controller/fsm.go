package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/hashicorp/raft"
)

var errOvertaken = errors.New("the group changed meanwhile; try again")

// groups is Raft's state machine. Each log entry is a [Group], which replaces the revision before it or has no effect.
type groups struct {
	mu     sync.Mutex
	byName map[string]Group
}

func (s *groups) get(name string) Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.byName[name]
	g.Name = name
	return g
}

func (s *groups) all() map[string]Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byName)
}

func (s *groups) Apply(entry *raft.Log) any {
	var g Group
	if err := json.Unmarshal(entry.Data, &g); err != nil {
		// Going on without a decision could elect a replica that it had ruled out.
		panic(fmt.Sprintf("entry %d of the controller's log is damaged: %v", entry.Index, err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.Revision != s.byName[g.Name].Revision+1 {
		return errOvertaken
	}
	if len(g.Members) == 0 {
		g = Group{Name: g.Name, Revision: g.Revision}
	}
	s.byName[g.Name] = g
	return nil
}

func (s *groups) Snapshot() (raft.FSMSnapshot, error) { return snapshot(s.all()), nil }

func (s *groups) Restore(from io.ReadCloser) error {
	byName := map[string]Group{}
	if err := json.NewDecoder(from).Decode(&byName); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName = byName
	return nil
}

type snapshot map[string]Group

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
