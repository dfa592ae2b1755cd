package state

import (
	"iter"
	"maps"
	"slices"
)

// LiteTopic is a lite topic at one time.
type LiteTopic struct {
	Queue
	QueueID  int32
	LastTime int64 // when its last message was stored, in epoch milliseconds
}

func (row *liteRow) view() LiteTopic { return LiteTopic{row.Queue, row.id, row.lastTime} }

// Named looks a lite topic up.
func (t *Lites) Named(topicID uint32, name []byte) (topic LiteTopic, ok bool) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if p := t.parents[topicID]; p != nil {
		if row := p.named(name); row != nil {
			return row.view(), true
		}
	}
	return topic, false
}

// NameOf is empty for a queue that is no lite topic.
func (t *Lites) NameOf(topicID uint32, queueID int32) string {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if p := t.parents[topicID]; p != nil {
		_, name := p.withID(queueID)
		return string(name)
	}
	return ""
}

// LastPosition is that of the last lite message that was applied since the store was opened.
func (t *Lites) LastPosition() int64 {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.lastPosition
}

// FreeQueue is the next id that none of a parent's lite topics has, after one or, given 0, after that of the newest.
func (t *Lites) FreeQueue(topicID uint32, after int32) int32 {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if p := t.parents[topicID]; p != nil && after == 0 {
		after = p.lastQueue
	}
	for {
		if after = LiteQueueAfter(after); t.queue(topicID, after) == nil {
			return after
		}
	}
}

// All yields a parent's lite topics. The tables may change meanwhile: it holds their lock for one page at a time.
func (t *Lites) All(topicID uint32) iter.Seq[LiteTopic] {
	return func(yield func(LiteTopic) bool) {
		var numbers []int32
		t.read(topicID, func(p *liteParent) { numbers = slices.Collect(maps.Keys(p.pages)) })
		var rows []liteRow
		for _, number := range numbers {
			rows = rows[:0]
			t.read(topicID, func(p *liteParent) {
				if page := p.pages[number]; page != nil {
					rows = append(rows, page.rows...)
				}
			})
			for i := range rows {
				if !yield(rows[i].view()) {
					return
				}
			}
		}
	}
}

func (t *Lites) read(topicID uint32, look func(*liteParent)) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if p := t.parents[topicID]; p != nil {
		look(p)
	}
}

// Count counts the lite topics of all parents, and the names in all readers' sets.
func (t *Lites) Count() (topics, subscriptions int) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.count, t.subscriptions
}

// CountOf counts a parent's lite topics.
func (t *Lites) CountOf(topicID uint32) (count int) {
	t.read(topicID, func(p *liteParent) { count = p.count })
	return count
}

// LiteCensus counts what groups hold.
type LiteCensus struct {
	Cursors, Blocked int // pairs of a group and a lite topic that have an offset, and deliveries
	BusyReaders      int // that have something unconsumed
}

// Census covers all parents.
func (t *Lites) Census() (c LiteCensus) {
	t.eachGroup(func(g *liteGroup) {
		c.Cursors, c.Blocked = c.Cursors+len(g.offsets), c.Blocked+len(g.out)
		for _, reader := range g.readers {
			c.BusyReaders += min(reader.agenda.Len(), 1)
		}
	})
	return c
}

// Readers lists those of all parents, in no order.
func (t *Lites) Readers() (all []LiteReader) {
	t.eachGroup(func(g *liteGroup) {
		for _, reader := range g.readers {
			all = append(all, reader.LiteReader)
		}
	})
	return all
}

func (t *Lites) eachGroup(visit func(*liteGroup)) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	for _, p := range t.parents {
		for _, g := range p.groups {
			visit(g)
		}
	}
}

// ReadersOf lists those whose set has a name or [AllLiteTopics].
func (t *Lites) ReadersOf(topicID uint32, name string) (found []LiteReader) {
	t.read(topicID, func(p *liteParent) {
		for reader := range p.readersOf([]byte(name)) {
			found = append(found, reader.LiteReader)
		}
	})
	return found
}

func (t *Lites) readReader(key LiteReader, look func(*liteReader)) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if reader := t.reader(key); reader != nil {
		look(reader)
	}
}

// Names is a reader's set, in no order.
func (t *Lites) Names(key LiteReader) (names []string) {
	t.readReader(key, func(reader *liteReader) { names = slices.Collect(maps.Keys(reader.names)) })
	return names
}

// Among splits names into those that are in a reader's set and the others, and tells the size of the set.
func (t *Lites) Among(key LiteReader, names []string) (in, others []string, size int) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	var set map[string]bool
	if reader := t.reader(key); reader != nil {
		set = reader.names
	}
	for _, name := range names {
		if set[name] {
			in = append(in, name)
		} else {
			others = append(others, name)
		}
	}
	return in, others, len(set)
}

// Due lists up to limit queues that have something for a reader at a time. skip must not use the tables.
func (t *Lites) Due(key LiteReader, at int64, limit int, skip func(queueID int32) bool) (queueIDs []int32) {
	t.readReader(key, func(reader *liteReader) {
		// What waits is stamped with the log's time, which is ahead of a clock that was set back.
		for item := range reader.agenda.until(max(at, t.now)) {
			if item.hidden && item.due > at || skip(item.queueID) {
				continue
			}
			if queueIDs = append(queueIDs, item.queueID); len(queueIDs) == limit {
				return
			}
		}
	})
	return queueIDs
}

// NextDue is when a reader first has something to take, or [Never].
func (t *Lites) NextDue(key LiteReader) int64 {
	due := int64(Never)
	t.readReader(key, func(reader *liteReader) {
		if reader.agenda.Len() > 0 {
			due = reader.agenda.items[0].due
		}
	})
	return due
}

// Attempted lists a reader's queues that still have deliveries from the pop with an attempt id.
func (t *Lites) Attempted(key LiteReader, attemptID string) (queueIDs []int32) {
	t.readReader(key, func(reader *liteReader) {
		if reader.group.attempts[attemptID] == 0 {
			return
		}
		for queueID, attempt := range reader.group.out {
			if attempt == attemptID && reader.agenda.has(queueID) {
				queueIDs = append(queueIDs, queueID)
			}
		}
	})
	return queueIDs
}
