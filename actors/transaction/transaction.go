// Package transaction keeps a half message from consumers until its producer commits it.
//
// One actor decides everything about a transaction, and logs a commit in the same append as its message. So a
// message is published once or never, whatever is repeated and whenever the broker stops.
package transaction

import (
	"sync"
	"time"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Outcome is what a producer says of a transaction.
type Outcome uint8

// The outcomes.
const (
	Unknown Outcome = iota
	Commit
	Rollback
)

// Decision is a producer's word on a transaction.
type Decision struct {
	ID        int64 // the position in the half message's offset id
	Outcome   Outcome
	Group     []byte // must be the half message's
	Key       []byte // must be its UNIQ_KEY, unless empty
	FromCheck bool
}

// Transactions is a broker's transactions. It is safe for concurrent use.
type Transactions struct {
	broker *broker.Broker
	actor  *supervise.Ref
	inbox  inbox
}

// Start adds the rule for half messages and starts the actor.
func Start(b *broker.Broker) *Transactions {
	t := &Transactions{broker: b}
	b.AddRule(t.park, record.PropertyHalf)
	t.actor = decider.Spawn(b.Tree, b.Journal, "transactions", 0, func(ctx *decider.Context) decider.Core { return newCore(b, ctx) })
	return t
}

// Stop stops the actor.
func (t *Transactions) Stop() { t.actor.Stop() }

// End carries a decision out, without blocking or keeping its bytes. It calls done, with nil once the outcome
// is in the log. Repeating a decision succeeds; contradicting an earlier one fails.
func (t *Transactions) End(d Decision, done func(error)) {
	e := ending{id: d.ID, outcome: d.Outcome, fromCheck: d.FromCheck, group: state.GroupHash(d.Group), key: keyHash(d.Key), done: done}
	if t.inbox.put(e) {
		t.actor.Send(&t.inbox)
	}
}

// Resume has an abandoned transaction checked again. The position is that of its half message, or of
// its copy in the topic of abandoned ones.
func (t *Transactions) Resume(position int64) error {
	e, err := t.broker.EntryAt(position)
	if err != nil {
		return err
	}
	if id := e.Record().PreparedPosition(); id != 0 {
		position = id
	}
	return t.run(func(c *core, done func(error)) { c.resume(position, done) })
}

// Carry copies the undecided transactions' half messages that lie below a position to the log's end.
// Abandoned ones expire with the log.
func (t *Transactions) Carry(below int64) error {
	for after := int64(0); ; {
		var ids []int64
		size := 0
		for row := range t.broker.Journal.Store().Transactions.After(after) {
			if row.ID >= below || size >= batchSize {
				break
			}
			if row.At < below {
				ids, size = append(ids, row.ID), size+int(row.Size)
			}
		}
		if len(ids) == 0 {
			return nil
		}
		if err := t.run(func(c *core, done func(error)) { c.carry(ids, done) }); err != nil {
			return err
		}
		after = ids[0] - 1 // those that were busy are still there
	}
}

// Undecided describes a transaction for tools.
type Undecided struct {
	ID         int64
	Topic      string
	Group, Key string // empty if the half message is damaged
	BornTime   time.Time
	Checks     int
}

// Oldest lists at most limit of the transactions that are still being checked, oldest first.
func Oldest(b *broker.Broker, limit int) (oldest []Undecided) {
	store := b.Journal.Store()
	halves := halfReader{store: store.Store}
	for row := range store.Transactions.After(0) {
		if len(oldest) >= limit {
			break
		}
		topic := store.Topics.WithID(row.TopicID)
		if row.Abandoned() || topic == nil {
			continue
		}
		u := Undecided{ID: row.ID, Topic: topic.Name, Checks: int(row.Checks)}
		if half, err := halves.read(*row); err == nil {
			m := half.Message()
			u.Group, u.Key = string(m.Properties.Get(record.PropertyProducerGroup)), string(m.Properties.Get(record.PropertyUniqKey))
			u.BornTime = time.UnixMilli(m.BornTime)
		}
		oldest = append(oldest, u)
	}
	return oldest
}

// task is work for the actor that somebody waits on.
type task struct {
	start func(*core, func(error))
	done  chan error
}

func (t *task) Fail(err error) { t.done <- err }

func (t *Transactions) run(start func(*core, func(error))) error {
	work := &task{start, make(chan error, 1)}
	t.actor.Send(work)
	return <-work.done
}

// inbox gathers decisions, so that the actor gets one message for many.
type inbox struct {
	mu      sync.Mutex
	endings []ending
}

func (in *inbox) put(e ending) (first bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.endings = append(in.endings, e)
	return len(in.endings) == 1
}

func (in *inbox) moveTo(dst []ending) []ending {
	in.mu.Lock()
	defer in.mu.Unlock()
	dst = append(dst, in.endings...)
	clear(in.endings)
	in.endings = in.endings[:0]
	return dst
}

func (in *inbox) Fail(err error) { finishAll(in.moveTo(nil), err) }

func refusal(id int64, why string) error {
	return remoting.Errorf(remoting.IllegalOperation, "the transaction at log position %d %s", id, why)
}

func unavailable(cause error) error {
	return remoting.Errorf(remoting.ServiceNotAvailable, "%v", cause)
}
