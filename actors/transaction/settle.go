package transaction

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

// ending is a [Decision] that holds none of its request's bytes.
type ending struct {
	id         int64
	group, key uint64
	outcome    Outcome
	fromCheck  bool
	done       func(error)
}

func keyHash(key []byte) uint64 {
	if len(key) == 0 {
		return 0
	}
	return xxhash.Sum64(key)
}

func (e *ending) checkGroup(group uint64) error {
	if e.group != group {
		return refusal(e.id, "belongs to another producer group")
	}
	return nil
}

// checkKey guards against a position that has been used again, after an unsynced tail of the log was lost.
func (e *ending) checkKey(half record.Record) error {
	if e.key != 0 && e.key != keyHash(half.Properties().Get(record.PropertyUniqKey)) {
		return refusal(e.id, "has another UNIQ_KEY")
	}
	return nil
}

func finishAll(endings []ending, err error) {
	for i := range endings {
		endings[i].done(err)
	}
}

// settlement is the decisions that share an append.
type settlement struct {
	messages []byte // pooled
	endings  []ending
}

// settle carries out the decisions that wait, as far as the bytes in flight allow.
func (c *core) settle() {
	now, noRoom, queue := time.Now(), c.noRoom(), c.waiting
	for len(c.waiting) > 0 && c.bytesInFlight < maxBytesInFlight {
		c.decide(c.waiting[0], now, noRoom)
		c.waiting[0], c.waiting = ending{}, c.waiting[1:]
		if len(c.open.messages) >= batchSize {
			c.appendSettlement()
		}
	}
	if len(c.waiting) == 0 {
		c.waiting = queue[:0]
	}
	c.appendSettlement()
	c.checks.askMore(now)
}

// noRoom is set while the disk is full. Its reserve is not for producers' messages.
func (c *core) noRoom() error {
	if err := c.ctx.Store.CheckRoom(); disk.IsFull(err) {
		return unavailable(err)
	}
	return nil
}

func (c *core) decide(e ending, now time.Time, noRoom error) {
	if waiting, busy := c.busy[e.id]; busy {
		c.busy[e.id] = append(waiting, e)
		return
	}
	c.checks.answered(e.group, e.id, now)
	row, undecided := c.table.WithID(e.id)
	switch {
	case e.outcome == Unknown:
		e.done(nil)
	case !undecided:
		go func(e ending) { e.done(compareWithPast(c.broker, e)) }(e)
	case e.outcome == Commit && noRoom != nil:
		e.done(noRoom)
	default:
		if err := c.addToSettlement(&e, row, now); err != nil {
			c.log.Warn().Err(err).Msg("a producer's decision was not carried out") // its client does not listen
			e.done(err)
		}
	}
}

func (c *core) addToSettlement(e *ending, row state.Transaction, now time.Time) error {
	if err := e.checkGroup(row.Group); err != nil {
		return err
	}
	if !e.fromCheck && pastImmunity(&row, c.broker.Config(), now) {
		return refusal(e.id, "is past its "+record.PropertyCheckImmunity+", so a check decides it")
	}
	half, err := c.halves.read(row)
	if err == nil {
		err = e.checkKey(half)
	} else if e.outcome == Rollback && errors.Is(err, errLost) {
		err = nil
	}
	if err != nil {
		return err
	}
	if e.outcome == Commit {
		topic := c.ctx.Store.Topics.WithID(row.TopicID)
		if topic == nil {
			return refusal(e.id, "was deleted with its topic")
		}
		if c.open.messages == nil {
			c.open.messages = byteslice.Get(min(len(c.waiting)*(int(row.Size)+8), 2*batchSize))[:0]
		}
		m := released(half, row.ID, c.scratch)
		m.SysFlag, m.StoreHost, c.scratch = m.SysFlag|record.FlagCommitted, c.broker.Addr, m.Properties
		c.open.messages = topic.AppendMessage(c.open.messages, m)
	}
	c.busy[e.id], c.open.endings = nil, append(c.open.endings, *e)
	return nil
}

func (c *core) appendSettlement() {
	if len(c.open.endings) == 0 {
		return
	}
	endings, ids := slices.Clone(c.open.endings), make([]int64, len(c.open.endings))
	for i := range endings {
		ids[i] = endings[i].id
	}
	entries := state.AppendTransactions(c.open.messages, entry.TransactionsSettled, ids)
	clear(c.open.endings)
	c.open = settlement{endings: c.open.endings[:0]}
	c.change(entries, ids, func(err error) {
		if finishAll(endings, err); err == nil {
			byteslice.Put(entries)
		}
	})
}

// compareWithPast answers a decision on a settled transaction. No table remembers those, but
// one was committed exactly if its topic has its message.
func compareWithPast(b *broker.Broker, e ending) error {
	stored, err := b.EntryAt(e.id)
	if err != nil {
		return refusal(e.id, "is not known: "+err.Error())
	}
	half := stored.Record()
	if stored.Kind() != entry.Half || half.PreparedPosition() != 0 {
		return refusal(e.id, "is not known: the message there is not a half message")
	}
	if err := errors.Join(e.checkGroup(state.GroupHash(half.Properties().Get(record.PropertyProducerGroup))), e.checkKey(half)); err != nil {
		return err
	}
	found, err := b.Find(string(half.Topic()), storage.Query{
		Kind: index.UniqueKey, Key: half.Properties().Get(record.PropertyUniqKey),
		From: half.StoreTime(), To: math.MaxInt64, MaxMessages: broker.MaxFoundMessages,
	})
	committed := slices.ContainsFunc(found, func(r record.Record) bool { return r.PreparedPosition() == e.id })
	switch {
	case err != nil:
		return err
	case committed == (e.outcome == Commit):
		return nil
	case committed:
		return refusal(e.id, "has been committed")
	}
	return refusal(e.id, "has been rolled back")
}
