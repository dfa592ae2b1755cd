package state

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
)

const abandonedChecks = -1

// Transaction is one that is not settled. Its message stays in the log.
type Transaction struct {
	ID       int64  // the position at which its half message was first stored, which is what its producer knows
	At       int64  // the position of the newest copy
	Since    int64  // when it was stored or last checked, in epoch milliseconds; 0 once resumed
	Group    uint64 // its producer group's [GroupHash]
	TopicID  uint32
	Size     int32 // of the entry at At
	Checks   int32
	Immunity int32 // the seconds that its producer wants before the first check, or 0
}

// Abandoned tells whether its checks have run out. It can still be settled or resumed.
func (t *Transaction) Abandoned() bool { return t.Checks == abandonedChecks }

func (t *Transaction) settled() bool { return t.Size == 0 }

// GroupHash stands for a producer group's name in a [Transaction].
func GroupHash(name []byte) uint64 { return xxhash.Sum64(name) }

// AppendTransactions encodes an entry of one of the kinds that change transactions.
func AppendTransactions(dst []byte, kind entry.Kind, ids []int64) []byte {
	w, last := make(varint.Writer, 0, 8+3*len(ids)), int64(0)
	for _, id := range ids {
		w.Int(id - last)
		last = id
	}
	return entry.Append(dst, kind, 0, w)
}

// AppendHalfCopy encodes an entry that takes the place of a transaction's half message, which may then expire.
func AppendHalfCopy(dst []byte, t Transaction, half record.Message) []byte {
	half.PreparedPosition = t.ID
	return entry.AppendRecord(dst, entry.Half, t.TopicID, &half, nil, nil)
}

// Transactions is the table of those that are not settled.
type Transactions struct {
	state *State
	// rows are sorted by id, as the log delivers them. Settled ones stay until they are the majority.
	rows            []Transaction
	live, abandoned int
	byTopic         map[uint32]int
}

func newTransactions(s *State) *Transactions {
	return &Transactions{state: s, byTopic: map[uint32]int{}}
}

// Count counts the transactions that are still being checked, and those whose checks have run out.
func (t *Transactions) Count() (undecided, abandoned int) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.live - t.abandoned, t.abandoned
}

// WithID returns a transaction, unless it is settled.
func (t *Transactions) WithID(id int64) (Transaction, bool) {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	if row := t.find(id); row != nil {
		return *row, true
	}
	return Transaction{}, false
}

// After yields the transactions whose ids are above one, oldest first. It copies a few at a time,
// so that a long walk does not hold up the log.
func (t *Transactions) After(id int64) iter.Seq[*Transaction] {
	return func(yield func(*Transaction) bool) {
		for page := t.page(nil, id); len(page) > 0; page = t.page(page[:0], page[len(page)-1].ID) {
			for i := range page {
				if !page[i].settled() && !yield(&page[i]) {
					return
				}
			}
		}
	}
}

func (t *Transactions) page(dst []Transaction, after int64) []Transaction {
	const pageRows = 1024
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	i, _ := t.search(after + 1)
	return append(dst, t.rows[i:min(i+pageRows, len(t.rows))]...)
}

func (t *Transactions) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(t.rows, id, func(row Transaction, id int64) int { return cmp.Compare(row.ID, id) })
}

func (t *Transactions) find(id int64) *Transaction {
	if i, found := t.search(id); found && !t.rows[i].settled() {
		return &t.rows[i]
	}
	return nil
}

func (t *Transactions) kinds() []entry.Kind {
	return []entry.Kind{
		entry.Half, entry.DeleteTopic,
		entry.TransactionsSettled, entry.TransactionsChecked, entry.TransactionsAbandoned, entry.TransactionsResumed,
	}
}

func (t *Transactions) apply(e entry.Stored) error {
	if e.Kind() == entry.Half {
		t.applyHalf(e)
		return nil
	}
	defer t.compact()
	if e.Kind() == entry.DeleteTopic {
		for i := 0; t.byTopic[e.TopicID()] > 0; i++ {
			if row := &t.rows[i]; row.TopicID == e.TopicID() && !row.settled() {
				t.settle(row)
			}
		}
		return nil
	}
	r := varint.NewReader(e.Payload())
	for id := int64(0); r.More(); {
		id += r.Int()
		if row := t.find(id); row != nil {
			t.change(row, e)
		}
	}
	return r.Err()
}

func (t *Transactions) applyHalf(e entry.Stored) {
	half := e.Record()
	if id := half.PreparedPosition(); id != 0 {
		if row := t.find(id); row != nil {
			row.At, row.Size = e.Position, int32(len(e.Entry))
		}
		return
	}
	if t.state.Topics.byID[e.TopicID()] == nil {
		return // it raced with the topic's deletion
	}
	row := Transaction{ID: e.Position, At: e.Position, Since: e.Time, TopicID: e.TopicID(), Size: int32(len(e.Entry))}
	for name, value := range half.Properties().All() {
		switch string(name) {
		case record.PropertyProducerGroup:
			row.Group = GroupHash(value)
		case record.PropertyCheckImmunity:
			seconds, _ := remoting.ParseInt(value)
			row.Immunity = int32(min(max(seconds, 0), math.MaxInt32))
		}
	}
	t.insert(row)
}

func (t *Transactions) change(row *Transaction, e entry.Stored) {
	switch kind := e.Kind(); {
	case kind == entry.TransactionsSettled:
		t.settle(row)
	case kind == entry.TransactionsChecked && !row.Abandoned():
		row.Checks, row.Since = row.Checks+1, e.Time
	case kind == entry.TransactionsAbandoned && !row.Abandoned():
		row.Checks = abandonedChecks
		t.abandoned++
	case kind == entry.TransactionsResumed && row.Abandoned():
		row.Checks, row.Since = 0, 0
		t.abandoned--
	}
}

func (t *Transactions) insert(row Transaction) {
	t.rows = append(t.rows, row)
	t.tally(&row, 1)
}

func (t *Transactions) settle(row *Transaction) {
	row.Size = 0
	t.tally(row, -1)
}

func (t *Transactions) tally(row *Transaction, n int) {
	t.live += n
	if row.Abandoned() {
		t.abandoned += n
	}
	if t.byTopic[row.TopicID] += n; t.byTopic[row.TopicID] == 0 {
		delete(t.byTopic, row.TopicID)
	}
}

func (t *Transactions) compact() {
	const keptRows = 16 << 10
	if len(t.rows) <= 2*t.live {
		return
	}
	t.rows = slices.DeleteFunc(t.rows, func(row Transaction) bool { return row.settled() })
	if cap(t.rows) > max(4*len(t.rows), keptRows) {
		t.rows = append([]Transaction(nil), t.rows...)
	}
}

// save writes each row as its difference from the last, which takes about ten bytes.
func (t *Transactions) save(w *varint.Writer) {
	*w = slices.Grow(*w, 12*t.live)
	w.Len(t.live)
	last := &Transaction{}
	for i := range t.rows {
		if row := &t.rows[i]; !row.settled() {
			w.Int(row.ID-last.ID, row.At-row.ID, row.Since-last.Since, int64(row.Group^last.Group),
				int64(row.TopicID), int64(row.Size), int64(row.Checks), int64(row.Immunity))
			last = row
		}
	}
}

func (t *Transactions) restore(r *varint.Reader) error {
	count := r.Len()
	t.rows = make([]Transaction, 0, count)
	var row Transaction
	for range count {
		id := row.ID + r.Int()
		row = Transaction{
			ID: id, At: id + r.Int(), Since: row.Since + r.Int(), Group: row.Group ^ uint64(r.Int()),
			TopicID: uint32(r.Int()), Size: int32(r.Int()), Checks: int32(r.Int()), Immunity: int32(r.Int()),
		}
		t.insert(row)
	}
	return r.Err()
}
