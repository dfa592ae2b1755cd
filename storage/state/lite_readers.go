package state

import (
	"iter"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AllLiteTopics is a name to subscribe to that stands for every lite topic of a parent.
const AllLiteTopics = "*"

// LiteReader names a client's set of lite topics.
type LiteReader struct {
	Group   string
	TopicID uint32
	Client  string
}

// LiteLoss is a lite topic that a reader has lost to another of its group, or was not given.
type LiteLoss struct {
	LiteReader
	Name string
}

// LiteRivalry is what an addition does if another reader of the group has that lite topic.
type LiteRivalry uint8

// The kinds of rivalry.
const (
	LiteShare LiteRivalry = iota
	LiteYield
	LiteTakeOver
	LiteTakeOverAndRewind
)

// LiteSubscription changes a reader's set. The lite topics need not exist.
type LiteSubscription struct {
	LiteReader
	Drop, Add     []string
	RewindDropped bool
	Rivalry       LiteRivalry
}

// AppendLiteSubscription encodes an entry that changes a reader's set.
func AppendLiteSubscription(dst []byte, s *LiteSubscription) []byte {
	var w varint.Writer
	w.String(s.Group)
	w.String(s.Client)
	saveNames(&w, s.Drop)
	saveNames(&w, s.Add)
	w.Int(boolInt(s.RewindDropped), int64(s.Rivalry))
	return entry.Append(dst, entry.LiteSubscription, s.TopicID, w)
}

func restoreLiteSubscription(topicID uint32, r *varint.Reader) LiteSubscription {
	return LiteSubscription{LiteReader{r.Text(), topicID, r.Text()}, restoreNames(r), restoreNames(r), r.Int() != 0, LiteRivalry(r.Int())}
}

func saveNames(w *varint.Writer, names []string) {
	w.Len(len(names))
	for _, name := range names {
		w.String(name)
	}
}

func restoreNames(r *varint.Reader) []string {
	names := make([]string, r.Len())
	for i := range names {
		names[i] = r.Text()
	}
	return names
}

// liteReader exists while it has a name. Its agenda follows from the tables, and is in no snapshot.
type liteReader struct {
	LiteReader
	parent    *liteParent
	group     *liteGroup
	names     map[string]bool
	agenda    agenda
	stirredAt int // its place in the batch's changes, if it is there
}

func (p *liteParent) readersOf(name []byte) iter.Seq[*liteReader] {
	return func(yield func(*liteReader) bool) {
		for _, readers := range [...][]*liteReader{p.readers[string(name)], p.readers[AllLiteTopics]} {
			for _, reader := range readers {
				if !yield(reader) {
					return
				}
			}
		}
	}
}

func (t *Lites) reader(key LiteReader) *liteReader {
	if g := t.findGroup(key.TopicID, key.Group); g != nil {
		return g.readers[key.Client]
	}
	return nil
}

func (t *Lites) subscribe(s *LiteSubscription) {
	if !t.state.Offsets.exists(Cursor{Group: s.Group, TopicID: s.TopicID}) {
		return
	}
	for _, name := range s.Drop {
		if reader := t.reader(s.LiteReader); reader != nil && reader.names[name] {
			if t.drop(reader, name); s.RewindDropped {
				t.rewind(reader, name)
			}
		}
	}
	for _, name := range s.Add {
		if reader := t.reader(s.LiteReader); (reader == nil || !reader.names[name]) && t.contest(s, name) {
			t.add(s.LiteReader, name)
		}
	}
}

// contest tells whether a reader may have a lite topic, and takes it from the rivals that must give way.
func (t *Lites) contest(s *LiteSubscription, name string) (won bool) {
	if s.Rivalry == LiteShare {
		return true
	}
	for _, rival := range slices.Clone(t.parent(s.TopicID).readers[name]) {
		switch {
		case rival.Group != s.Group:
		case s.Rivalry == LiteYield:
			t.changes.Lost = append(t.changes.Lost, LiteLoss{s.LiteReader, name})
			return false
		default:
			t.changes.Lost = append(t.changes.Lost, LiteLoss{rival.LiteReader, name})
			if t.drop(rival, name); s.Rivalry == LiteTakeOverAndRewind {
				t.rewind(rival, name)
			}
		}
	}
	return true
}

func (t *Lites) add(key LiteReader, name string) {
	p := t.parent(key.TopicID)
	g := p.group(key.Group)
	reader := g.readers[key.Client]
	if reader == nil {
		reader = &liteReader{LiteReader: key, parent: p, group: g, names: map[string]bool{}}
		g.readers[key.Client] = reader
	}
	reader.names[name], p.readers[name] = true, append(p.readers[name], reader)
	if t.subscriptions++; name == AllLiteTopics {
		p.each(func(row *liteRow, _ []byte) { t.review(reader, row) })
	} else if row := p.named([]byte(name)); row != nil {
		t.review(reader, row)
	}
}

// drop expects a reader of [AllLiteTopics] to have no other name.
func (t *Lites) drop(reader *liteReader, name string) {
	p := reader.parent
	if p.readers[name] = slices.DeleteFunc(p.readers[name], func(other *liteReader) bool { return other == reader }); len(p.readers[name]) == 0 {
		delete(p.readers, name)
	}
	if row := p.named([]byte(name)); row != nil {
		reader.agenda.remove(row.id)
	}
	if delete(reader.names, name); len(reader.names) == 0 {
		delete(reader.group.readers, reader.Client)
	}
	t.subscriptions--
}

// rewind takes a reader's group back to the start of a lite topic.
func (t *Lites) rewind(reader *liteReader, name string) {
	if row := reader.parent.named([]byte(name)); row != nil {
		c := Cursor{reader.Group, reader.TopicID, row.id}
		delete(t.state.Pops.rows, c)
		t.commit(Commit{c, 0})
	}
}

// review gives a lite topic its place on a reader's agenda.
func (t *Lites) review(reader *liteReader, row *liteRow) {
	item := agendum{queueID: row.id, due: t.now}
	if _, item.hidden = reader.group.out[row.id]; item.hidden {
		item.due = 0
		for d := range t.state.Pops.rows[Cursor{reader.Group, reader.TopicID, row.id}].visible(0, Never) {
			item.due = max(item.due, d.VisibleAt)
		}
	} else if reader.group.offsets[row.id] >= row.Next {
		reader.agenda.remove(row.id)
		return
	}
	stirred := t.changes.Stirred
	if reader.agenda.put(item) && (reader.stirredAt >= len(stirred) || stirred[reader.stirredAt] != reader.LiteReader) {
		reader.stirredAt, t.changes.Stirred = len(stirred), append(stirred, reader.LiteReader)
	}
}
