package transaction

import (
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// batchSize is where an append of messages is cut.
	batchSize = 256 << 10
	// maxBytesInFlight bounds the messages that have been read for the writer, since a small request can commit a large one.
	maxBytesInFlight = 16 << 20
)

// core's work is bounded by admission and by the limits on checks. A restart fails the decisions that wait,
// and forgets which checks are unanswered.
type core struct {
	broker  *broker.Broker
	ctx     *decider.Context
	table   *state.Transactions
	halves  halfReader
	scratch record.Properties
	log     zerolog.Logger
	over    error // why it was abandoned

	// busy are the transactions that an append in flight changes, with the decisions that wait for it.
	busy          map[int64][]ending
	bytesInFlight int
	waiting       []ending
	open          settlement
	checks        checker
}

func newCore(b *broker.Broker, ctx *decider.Context) *core {
	c := &core{
		broker: b, ctx: ctx, table: ctx.Store.Transactions, halves: halfReader{store: ctx.Store.Store}, busy: map[int64][]ending{},
		log: b.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}),
	}
	c.checks = checker{core: c, groups: map[uint64]*producers{}}
	return c
}

func (c *core) Receive(message any) {
	switch m := message.(type) {
	case *inbox:
		c.waiting = m.moveTo(c.waiting)
		c.settle()
	case *task:
		m.start(c, m.Fail)
	case supervise.Wake:
		c.ctx.Self.WakeBy(c.checks.survey(time.Now()))
		if cap(c.halves.buffer) > batchSize {
			c.halves.buffer = nil
		}
	}
}

func (c *core) Abandon(err error) {
	c.over = err
	finishAll(c.waiting, err)
	finishAll(c.open.endings, err)
	for _, waiting := range c.busy {
		finishAll(waiting, err)
	}
	c.waiting, c.open, c.busy = nil, settlement{}, nil
}

func (c *core) isBusy(id int64) bool {
	_, busy := c.busy[id]
	return busy
}

// change appends entries, and holds back all else about their transactions until they are applied.
func (c *core) change(entries []byte, ids []int64, done func(error)) {
	for _, id := range ids {
		if !c.isBusy(id) {
			c.busy[id] = nil
		}
	}
	c.bytesInFlight += len(entries)
	c.ctx.Append(entries, func(err error) {
		// After a failure nobody knows what is in the log. The ids stay busy until the next core finds out.
		usable := err == nil && c.over == nil
		if usable {
			c.bytesInFlight -= len(entries)
			for _, id := range ids {
				c.waiting = append(c.waiting, c.busy[id]...)
				delete(c.busy, id)
			}
		}
		if done(err); usable && len(c.waiting) > 0 {
			c.settle()
		}
	})
}

func (c *core) resume(id int64, done func(error)) {
	if row, ok := c.table.WithID(id); !ok || !row.Abandoned() || c.isBusy(id) {
		done(refusal(id, "is not abandoned: it has been resumed or settled, or never ran out of checks"))
		return
	}
	ids := []int64{id}
	c.change(state.AppendTransactions(nil, entry.TransactionsResumed, ids), ids, done)
}

// carry skips the transactions that are busy. Its append waits for theirs, so they can be tried again afterwards.
func (c *core) carry(ids []int64, done func(error)) {
	var entries []byte
	var dropped []int64
	for _, id := range ids {
		row, ok := c.table.WithID(id)
		if !ok || c.isBusy(id) {
			continue
		}
		if row.Abandoned() {
			dropped = append(dropped, id)
			continue
		}
		switch half, err := c.halves.read(row); {
		case errors.Is(err, errLost):
			c.broker.Log.Error().Err(err).Msg("dropping an undecided transaction")
			dropped = append(dropped, id)
		case err != nil:
			done(err)
			return
		default:
			entries = state.AppendHalfCopy(entries, row, half.Message())
		}
	}
	if len(dropped) > 0 {
		entries = state.AppendTransactions(entries, entry.TransactionsSettled, dropped)
	}
	c.change(entries, dropped, done)
}
