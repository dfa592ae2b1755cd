// Package state holds the tables that the commit log's entries build: topics, queues, groups and offsets.
//
// Tables change only in [State.Apply], which reads no clock and no setting, so a broker gets the same tables
// live and in recovery. One goroutine applies; any number read.
package state

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// table is one part of the state. Its exported methods take the state's lock to read; these do not.
type table interface {
	// kinds are the entries that apply is given.
	kinds() []entry.Kind
	apply(entry.Stored) error
	save(*varint.Writer)
	// restore reads what save wrote.
	restore(*varint.Reader) error
}

// State is all the tables.
type State struct {
	Topics       *Topics
	Groups       *Groups
	Offsets      *Offsets
	Timers       *Timers
	Transactions *Transactions
	Pops         *Pops
	Locks        *Locks
	Resets       *Resets
	Redrives     *Redrives
	Retention    *Retention
	Epochs       *Epochs
	Settings     *Settings
	Accounts     *Accounts
	Lites        *Lites
	Gaps         *Gaps

	mu     sync.RWMutex
	tables []namedTable
	byKind [entry.KindLimit][]table
}

type namedTable struct {
	name string
	table
}

// New is the state of an empty log.
func New() *State {
	s := &State{}
	s.Topics = add(s, "topics", newTopics(s))
	s.Groups = add(s, "groups", newGroups(s))
	s.Offsets = add(s, "offsets", newOffsets(s))
	s.Timers = add(s, "timers", newTimers(s))
	s.Transactions = add(s, "transactions", newTransactions(s))
	s.Pops = add(s, "pops", newPops(s))
	s.Locks = add(s, "locks", newLocks(s))
	s.Resets = add(s, "resets", newResets(s))
	s.Redrives = add(s, "redrives", newRedrives(s))
	s.Retention = add(s, "retention", newRetention(s))
	s.Epochs = add(s, "epochs", newEpochs(s))
	s.Settings = add(s, "settings", newSettings(s))
	s.Accounts = add(s, "accounts", newAccounts(s))
	s.Lites = add(s, "lites", newLites(s))
	s.Gaps = add(s, "gaps", &Gaps{state: s})
	s.byKind[entry.SendMark] = []table{} // only the key index has a use for it
	return s
}

// add names a table's section of the snapshot. Tables see an entry in the order in which they were added.
func add[T table](s *State, name string, t T) T {
	s.tables = append(s.tables, namedTable{name, t})
	for _, kind := range t.kinds() {
		s.byKind[kind] = append(s.byKind[kind], t)
	}
	return t
}

// Changes sums up a batch.
type Changes struct {
	Kinds  entry.KindSet
	Topics []TopicChange // valid until the next batch
	Lites  LiteChanges
}

// Apply changes the tables by the next batch of the log.
func (s *State) Apply(b *commitlog.Batch) (Changes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kinds entry.KindSet
	s.Topics.beginBatch(b.Position)
	s.Lites.beginBatch(b.Time)
	for e := range b.Entries() {
		kind := e.Kind()
		if kind != entry.Void && (kind >= entry.KindLimit || s.byKind[kind] == nil) {
			return Changes{}, fmt.Errorf("the entry at log position %d is of kind %d, which this version does not know", e.Position, kind)
		}
		kinds = kinds.With(kind)
		for _, t := range s.byKind[kind] {
			if err := t.apply(e); err != nil {
				return Changes{}, fmt.Errorf("applying the entry at log position %d: %w", e.Position, err)
			}
		}
	}
	return Changes{Kinds: kinds, Topics: s.Topics.changed, Lites: s.Lites.changes}, nil
}

// Save writes every table.
func (s *State) Save(w *varint.Writer) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, t := range s.tables {
		w.String(t.name)
		// The section is written in place, since a second copy of a large one would double the memory.
		start := len(*w)
		t.save(w)
		var size varint.Writer
		size.Len(len(*w) - start)
		*w = slices.Insert(*w, start, size...)
	}
}

// Restore reads what [State.Save] wrote. A table that it lacks starts empty.
func Restore(r *varint.Reader) (*State, error) {
	s, sections := New(), map[string][]byte{}
	for r.More() {
		name := r.Text()
		sections[name] = r.Bytes()
	}
	for _, t := range s.tables {
		data, ok := sections[t.name]
		if !ok {
			continue
		}
		delete(sections, t.name)
		section := varint.NewReader(data)
		err := t.restore(section)
		if err == nil {
			err = section.Err()
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	for name := range sections {
		return nil, fmt.Errorf("it has a table %q, which this version does not know", name)
	}
	return s, r.Err()
}

func saveStrings(w *varint.Writer, m map[string]string) {
	w.Len(len(m))
	for key, value := range m {
		w.String(key)
		w.String(value)
	}
}

func restoreStrings(r *varint.Reader) map[string]string {
	m := map[string]string{}
	for range r.Len() {
		key := r.Text()
		m[key] = r.Text()
	}
	return m
}

func boolInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
