package state

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"

	"github.com/apogee-mq/apogee/messages/varint"
)

// FirstLiteQueue is the lowest queue id of a lite topic. It is far above any queue that a topic has itself.
const FirstLiteQueue = 1 << 24

// IsLiteQueue tells whether a queue id is that of a lite topic.
func IsLiteQueue(queueID int32) bool { return queueID >= FirstLiteQueue }

// LiteQueueAfter counts through the ids of lite topics, and starts again after the last.
func LiteQueueAfter(queueID int32) int32 {
	if queueID < FirstLiteQueue || queueID == math.MaxInt32 {
		return FirstLiteQueue
	}
	return queueID + 1
}

const litePageBits = 8

// liteRows is one parent's lite topics. There may be millions, so a row holds no pointer and is no object of its own.
type liteRows struct {
	pages    map[int32]*litePage // by the high bits of their ids; none is empty
	byHash   map[uint32]int32
	collided map[string]int32 // the names whose hash was taken
	seed     maphash.Seed
	count    int
}

type litePage struct {
	rows  []liteRow // by id
	names []byte
}

type liteRow struct {
	Queue
	lastTime         int64
	id               int32
	nameAt, nameSize uint16
}

func newLiteRows() liteRows {
	return liteRows{pages: map[int32]*litePage{}, byHash: map[uint32]int32{}, collided: map[string]int32{}, seed: maphash.MakeSeed()}
}

func (p *litePage) name(row *liteRow) []byte { return p.names[row.nameAt:][:row.nameSize] }

func (p *litePage) seek(id int32) (int, bool) {
	if i := int(id) % (1 << litePageBits); i < len(p.rows) && p.rows[i].id == id {
		return i, true
	}
	return slices.BinarySearchFunc(p.rows, id, func(row liteRow, id int32) int { return cmp.Compare(row.id, id) })
}

func (t *liteRows) hash(name []byte) uint32 { return uint32(maphash.Bytes(t.seed, name)) }

// withID returns nil if there is no such row. The results last until the next insertion or removal.
func (t *liteRows) withID(id int32) (row *liteRow, name []byte) {
	if page := t.pages[id>>litePageBits]; page != nil {
		if i, ok := page.seek(id); ok {
			return &page.rows[i], page.name(&page.rows[i])
		}
	}
	return nil, nil
}

func (t *liteRows) named(name []byte) *liteRow {
	if row, found := t.withID(t.byHash[t.hash(name)]); row != nil && string(found) == string(name) {
		return row
	}
	row, _ := t.withID(t.collided[string(name)])
	return row
}

// insert takes an id and a name that are both free.
func (t *liteRows) insert(row liteRow, name []byte) *liteRow {
	if hash := t.hash(name); t.byHash[hash] == 0 {
		t.byHash[hash] = row.id
	} else {
		t.collided[string(name)] = row.id
	}
	page := t.pages[row.id>>litePageBits]
	if page == nil {
		page = &litePage{}
		t.pages[row.id>>litePageBits] = page
	}
	row.nameAt, row.nameSize = uint16(len(page.names)), uint16(len(name))
	i, _ := page.seek(row.id)
	page.rows, page.names = slices.Insert(page.rows, i, row), append(page.names, name...)
	if t.count++; len(page.rows) == 1<<litePageBits {
		page.shrink()
	}
	return &page.rows[i]
}

func (p *litePage) shrink() { p.rows, p.names = slices.Clone(p.rows), slices.Clone(p.names) }

// remove takes the id of a row.
func (t *liteRows) remove(id int32) {
	page := t.pages[id>>litePageBits]
	i, _ := page.seek(id)
	gone := page.rows[i]
	if name := page.name(&gone); t.byHash[t.hash(name)] == id {
		delete(t.byHash, t.hash(name))
	} else {
		delete(t.collided, string(name))
	}
	page.rows, page.names = slices.Delete(page.rows, i, i+1), slices.Delete(page.names, int(gone.nameAt), int(gone.nameAt+gone.nameSize))
	for i := range page.rows {
		if page.rows[i].nameAt > gone.nameAt {
			page.rows[i].nameAt -= gone.nameSize
		}
	}
	switch t.count--; {
	case len(page.rows) == 0:
		delete(t.pages, id>>litePageBits)
	case len(page.rows) < cap(page.rows)/4: // a few survivors must not pin a whole page
		page.shrink()
	}
}

func (t *liteRows) each(visit func(row *liteRow, name []byte)) {
	for _, page := range t.pages {
		for i := range page.rows {
			visit(&page.rows[i], page.name(&page.rows[i]))
		}
	}
}

// savedSize is about what save writes.
func (t *liteRows) savedSize() (size int) {
	const besidesName = 14
	for _, page := range t.pages {
		size += len(page.names) + besidesName*len(page.rows)
	}
	return size
}

func (t *liteRows) save(w *varint.Writer) {
	w.Len(t.count)
	var previous liteRow
	t.each(func(row *liteRow, name []byte) {
		w.Int(int64(row.id-previous.id), row.lastTime-previous.lastTime, row.Next, row.Min, row.MinPosition-previous.MinPosition, row.LastPosition-row.MinPosition)
		w.Bytes(name)
		previous = *row
	})
}

func (t *liteRows) restore(r *varint.Reader) {
	var row liteRow
	for range r.Len() {
		row.id, row.lastTime, row.Next, row.Min = row.id+int32(r.Int()), row.lastTime+r.Int(), r.Int(), r.Int()
		row.MinPosition += r.Int()
		row.LastPosition = row.MinPosition + r.Int()
		t.insert(row, r.Bytes())
	}
}
