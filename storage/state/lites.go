package state

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// Lites is the table of lite topics, their readers, and how far each group has consumed them.
//
// A lite topic is a further queue of its parent, which its first message makes. So the queue index finds its
// messages and [Pops] holds its deliveries. One that expires and is made again gets another queue id.
type Lites struct {
	state         *State
	parents       map[uint32]*liteParent
	count         int
	subscriptions int
	lastPosition  int64 // of the last lite message applied
	now           int64 // the time of the batch being applied
	changes       LiteChanges
}

type liteParent struct {
	liteRows
	lastQueue int32
	groups    map[string]*liteGroup
	readers   map[string][]*liteReader // by the name of a lite topic, or [AllLiteTopics]
}

type liteGroup struct {
	offsets  map[int32]int64
	out      map[int32]string // the attempt id of each queue that has deliveries
	attempts map[string]int   // how often each is in out
	readers  map[string]*liteReader
}

// LiteChanges is what one batch did to readers. It is valid until the next batch.
type LiteChanges struct {
	Stirred []LiteReader // may have something to take, now or at another time than before
	Lost    []LiteLoss
}

func newLites(s *State) *Lites { return &Lites{state: s, parents: map[uint32]*liteParent{}} }

// AppendLitesExpired encodes an entry that removes lite topics, other than those that have had a message since.
func AppendLitesExpired(dst []byte, topicID uint32, expired []LiteTopic) []byte {
	var w varint.Writer
	for _, topic := range expired {
		w.Int(int64(topic.QueueID), topic.Next)
	}
	return entry.Append(dst, entry.LitesExpired, topicID, w)
}

func (t *Lites) beginBatch(time int64) {
	t.now, t.changes.Stirred, t.changes.Lost = time, t.changes.Stirred[:0], nil
}

// kinds lacks messages, so that others cost nothing here: [Topics] passes lite ones on.
func (t *Lites) kinds() []entry.Kind {
	return []entry.Kind{entry.LiteSubscription, entry.LitesExpired, entry.DeleteTopic, entry.DeleteGroup}
}

func (t *Lites) apply(e entry.Stored) error {
	r, p := varint.NewReader(e.Payload()), t.parents[e.TopicID()]
	switch e.Kind() {
	case entry.LiteSubscription:
		if s := restoreLiteSubscription(e.TopicID(), r); r.Err() == nil {
			t.subscribe(&s)
		}
	case entry.LitesExpired:
		for p != nil && r.More() {
			if row, _ := p.withID(int32(r.Int())); r.Int() == row.nextOrNone() && row != nil {
				t.remove(e.TopicID(), row)
			}
		}
	case entry.DeleteTopic:
		if p != nil {
			for group := range p.groups {
				t.removeGroup(p, group)
			}
			t.count -= p.count
			delete(t.parents, e.TopicID())
		}
	case entry.DeleteGroup:
		group := r.Text()
		for _, p := range t.parents {
			t.removeGroup(p, group)
		}
	}
	return r.Err()
}

func (row *liteRow) nextOrNone() int64 {
	if row == nil {
		return NoOffset
	}
	return row.Next
}

// arrive takes a message's word for its place. The writer runs ahead of this table, so it may have continued a lite
// topic that has just expired; and after a repair, the entries that made or removed one may be missing.
func (t *Lites) arrive(e entry.Stored) {
	name, queueID, offset := e.Lite()
	p := t.parent(e.TopicID())
	row, known := p.withID(queueID)
	if row != nil && string(known) != string(name) {
		t.remove(e.TopicID(), row)
		row = nil
	}
	if row == nil {
		if namesake := p.named(name); namesake != nil {
			t.remove(e.TopicID(), namesake)
		}
		row = p.insert(liteRow{id: queueID, Min: offset, MinPosition: e.Position}, name)
		if t.count++; offset == 0 || queueID > p.lastQueue {
			p.lastQueue = queueID
		}
	}
	row.Next, row.LastPosition, row.lastTime, t.lastPosition = offset+1, e.Position, e.Time, e.Position
	for reader := range p.readersOf(name) {
		if !reader.agenda.has(queueID) {
			t.review(reader, row)
		}
	}
}

func (t *Lites) remove(topicID uint32, row *liteRow) {
	p, queueID := t.parents[topicID], row.id
	_, name := p.withID(queueID)
	for reader := range p.readersOf(name) {
		reader.agenda.remove(queueID)
	}
	for group, g := range p.groups {
		delete(t.state.Pops.rows, Cursor{group, topicID, queueID})
		delete(g.offsets, queueID)
		g.noteOut(queueID, nil)
	}
	delete(t.state.Retention.byTopic[topicID], queueID)
	p.remove(queueID)
	t.count--
}

func (t *Lites) removeGroup(p *liteParent, group string) {
	if g := p.groups[group]; g != nil {
		for _, reader := range g.readers {
			for name := range reader.names {
				t.drop(reader, name)
			}
		}
		delete(p.groups, group)
	}
}

// parent makes the row of a topic that exists.
func (t *Lites) parent(topicID uint32) *liteParent {
	p := t.parents[topicID]
	if p == nil {
		p = &liteParent{liteRows: newLiteRows(), groups: map[string]*liteGroup{}, readers: map[string][]*liteReader{}}
		t.parents[topicID] = p
	}
	return p
}

// group makes the row of a group that exists.
func (p *liteParent) group(name string) *liteGroup {
	g := p.groups[name]
	if g == nil {
		g = &liteGroup{offsets: map[int32]int64{}, out: map[int32]string{}, attempts: map[string]int{}, readers: map[string]*liteReader{}}
		p.groups[name] = g
	}
	return g
}

func (t *Lites) findGroup(topicID uint32, name string) *liteGroup {
	if p := t.parents[topicID]; p != nil {
		return p.groups[name]
	}
	return nil
}

func (t *Lites) queue(topicID uint32, queueID int32) *Queue {
	if p := t.parents[topicID]; p != nil {
		if row, _ := p.withID(queueID); row != nil {
			return &row.Queue
		}
	}
	return nil
}

func (t *Lites) offset(c Cursor) int64 {
	if g := t.findGroup(c.TopicID, c.Group); g != nil {
		if offset, ok := g.offsets[c.QueueID]; ok {
			return offset
		}
	}
	return NoOffset
}

// commit follows every change to a cursor or its deliveries. Once none is left, only the offset is kept.
func (t *Lites) commit(c Commit) {
	p, deliveries := t.parents[c.TopicID], t.state.Pops.rows[c.Cursor]
	if deliveries != nil && deliveries.count == 0 {
		delete(t.state.Pops.rows, c.Cursor)
		deliveries = nil
	}
	g := p.group(c.Group)
	g.offsets[c.QueueID] = c.Offset
	g.noteOut(c.QueueID, deliveries)
	row, name := p.withID(c.QueueID)
	for reader := range p.readersOf(name) {
		if reader.group == g {
			t.review(reader, row)
		}
	}
}

func (g *liteGroup) noteOut(queueID int32, deliveries *popRow) {
	if attempt, ok := g.out[queueID]; ok {
		delete(g.out, queueID)
		if g.attempts[attempt]--; g.attempts[attempt] == 0 {
			delete(g.attempts, attempt)
		}
	}
	if deliveries != nil {
		g.out[queueID] = deliveries.attemptID
		g.attempts[deliveries.attemptID]++
	}
}

// passCursors keeps the offsets of messages that a repair removed from being given out again, behind a group's back.
func (t *Lites) passCursors() {
	for topicID, p := range t.parents {
		for group, g := range p.groups {
			for queueID := range g.offsets {
				row, _ := p.withID(queueID)
				row.Next = max(row.Next, t.state.Pops.at(Cursor{group, topicID, queueID}).Next)
			}
		}
	}
}

func (t *Lites) save(w *varint.Writer) {
	const perOffset = 4
	size := 0
	for _, p := range t.parents {
		size += p.savedSize()
		for _, g := range p.groups {
			size += perOffset * len(g.offsets)
		}
	}
	*w = slices.Grow(*w, size)
	for topicID, p := range t.parents {
		w.Int(int64(topicID), int64(p.lastQueue))
		p.save(w)
		w.Len(len(p.groups))
		for name, g := range p.groups {
			w.String(name)
			g.save(w)
		}
	}
}

func (g *liteGroup) save(w *varint.Writer) {
	w.Len(len(g.offsets))
	for queueID, offset := range g.offsets {
		w.Int(int64(queueID-FirstLiteQueue), offset)
	}
	w.Len(len(g.readers))
	for client, reader := range g.readers {
		w.String(client)
		saveNames(w, slices.Collect(maps.Keys(reader.names)))
	}
}

func (t *Lites) restore(r *varint.Reader) error {
	for r.More() {
		topicID := uint32(r.Int())
		p := t.parent(topicID)
		p.lastQueue = int32(r.Int())
		p.restore(r)
		t.count += p.count
		p.each(func(row *liteRow, _ []byte) { t.now = max(t.now, row.lastTime) })
		for range r.Len() {
			t.restoreGroup(r, topicID, r.Text())
		}
	}
	return r.Err()
}

func (t *Lites) restoreGroup(r *varint.Reader, topicID uint32, name string) {
	g := t.parents[topicID].group(name)
	for range r.Len() {
		queueID := int32(r.Int()) + FirstLiteQueue
		g.offsets[queueID] = r.Int()
		g.noteOut(queueID, t.state.Pops.rows[Cursor{name, topicID, queueID}])
	}
	for range r.Len() {
		t.subscribe(&LiteSubscription{LiteReader: LiteReader{name, topicID, r.Text()}, Add: restoreNames(r)})
	}
}
