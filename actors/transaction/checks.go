package transaction

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Limits on the checks that have not been answered. A Java producer drops those that do not fit its queue of 2,000.
const (
	MaxOpenChecks          = 128     // of one producer group
	MaxOpenCheckBytes      = 1 << 20 // of one producer group, but for the last message
	MaxTotalOpenCheckBytes = 16 << 20
)

const (
	// maxLinedUp is how many of a group's transactions one survey picks.
	maxLinedUp = 8 << 10
	// lostAfter check intervals, a check is given up even though its producer answers others.
	lostAfter = 10
	// restFactor keeps surveys of a large table to a small share of the actor's time.
	restFactor = 20
)

// dueAt is when a transaction is next checked, or abandoned, in epoch milliseconds.
func dueAt(row *state.Transaction, cfg *settings.Config) int64 {
	switch {
	case row.Checks > 0:
		return row.Since + cfg.TransactionCheckInterval.Milliseconds()
	case row.Since == 0:
		return 0
	case row.Immunity > 0:
		return row.Since + 1000*int64(row.Immunity)
	}
	return row.Since + cfg.TransactionTimeout.Milliseconds()
}

func isDue(row *state.Transaction, cfg *settings.Config, now int64) bool {
	return !row.Abandoned() && now >= dueAt(row, cfg)
}

func isSpent(row *state.Transaction, cfg *settings.Config) bool {
	return int(row.Checks) >= cfg.TransactionCheckMax
}

// pastImmunity tells whether a producer has overrun the time that it asked for.
func pastImmunity(row *state.Transaction, cfg *settings.Config, now time.Time) bool {
	allowed := max(1000*int64(row.Immunity), cfg.TransactionTimeout.Milliseconds())
	return row.Immunity > 0 && (row.Checks != 0 || now.UnixMilli() > row.Since+allowed)
}

type openCheck struct {
	peer messages.Peer
	at   time.Time
	size int
}

// producers is a group that is connected, and the checks that it has been sent or is about to be.
type producers struct {
	peers   []messages.Peer
	linedUp []int64
	// surveyed is the id at which the last survey had picked enough. The next goes on from there, so that all get a turn.
	surveyed  int64
	open      map[int64]openCheck
	openBytes int
	heardAt   time.Time
}

// checker asks producers about undecided transactions, as fast as they answer.
type checker struct {
	*core
	groups    map[uint64]*producers
	ready     []*producers // have answered, and have more lined up
	openBytes int

	spent       []int64 // to be abandoned
	abandoning  bool
	makingTopic atomic.Bool
}

// survey looks through the table for what is due, and says when to do so again.
func (c *checker) survey(now time.Time) (next time.Time) {
	cfg := c.broker.Config()
	next = now.Add(min(max(min(cfg.TransactionTimeout, cfg.TransactionCheckInterval)/4, 10*time.Millisecond), time.Second))
	if undecided, _ := c.table.Count(); undecided == 0 && len(c.groups) == 0 || c.noRoom() != nil {
		return next // on a full disk an answer could not be stored, and its check would be wasted
	}
	c.meetProducers(cfg, now)
	c.lineUp(cfg, now.UnixMilli())
	for hash, group := range c.groups {
		if c.ask(group, now); len(group.open) == 0 && len(group.linedUp) == 0 && group.surveyed == 0 {
			delete(c.groups, hash)
		}
	}
	c.abandonSpent()
	if rested := now.Add(restFactor * time.Since(now)); rested.After(next) {
		return rested
	}
	return next
}

// meetProducers brings the groups up to date, and gives up the checks that will get no answer.
func (c *checker) meetProducers(cfg *settings.Config, now time.Time) {
	for _, group := range c.groups {
		group.peers = nil
		silent := now.Sub(group.heardAt) >= cfg.TransactionCheckInterval
		for id, check := range group.open {
			if intervals := now.Sub(check.at) / cfg.TransactionCheckInterval; check.peer.Closed() || silent && intervals >= 1 || intervals >= lostAfter {
				c.close(group, id)
			}
		}
	}
	for name, peers := range c.broker.Members.Producers() {
		hash := state.GroupHash([]byte(name))
		if c.groups[hash] == nil {
			c.groups[hash] = &producers{}
		}
		c.groups[hash].peers = peers
	}
}

func (c *checker) lineUp(cfg *settings.Config, now int64) {
	hungry := map[uint64]*producers{}
	for hash, group := range c.groups {
		if len(group.peers) == 0 {
			group.linedUp, group.surveyed = nil, 0
		} else if len(group.linedUp) == 0 {
			hungry[hash] = group
		}
	}
	c.spent = c.spent[:0]
	for row := range c.table.After(0) {
		if !isDue(row, cfg, now) {
			continue
		}
		if isSpent(row, cfg) {
			if len(c.spent) < maxLinedUp && !c.awaitsAnswer(row) {
				c.spent = append(c.spent, row.ID)
			}
		} else if group := hungry[row.Group]; group != nil && row.ID > group.surveyed {
			if group.linedUp = append(group.linedUp, row.ID); len(group.linedUp) == maxLinedUp {
				group.surveyed = row.ID
				delete(hungry, row.Group)
			}
		}
	}
	for _, group := range hungry {
		group.surveyed = 0
	}
}

func (c *checker) awaitsAnswer(row *state.Transaction) bool {
	group := c.groups[row.Group]
	return group != nil && group.open[row.ID].peer != nil
}

func (c *checker) answered(groupHash uint64, id int64, now time.Time) {
	if group := c.groups[groupHash]; group != nil && c.close(group, id) {
		group.heardAt = now
		if len(group.linedUp) > 0 && !slices.Contains(c.ready, group) {
			c.ready = append(c.ready, group)
		}
	}
}

func (c *checker) close(group *producers, id int64) (wasOpen bool) {
	check, wasOpen := group.open[id]
	delete(group.open, id)
	group.openBytes, c.openBytes = group.openBytes-check.size, c.openBytes-check.size
	return wasOpen
}

func (c *checker) askMore(now time.Time) {
	for _, group := range c.ready {
		c.ask(group, now)
	}
	c.ready = nil
}

// ask logs checks before it sends them, so that no restart gives a transaction more than its share.
func (c *checker) ask(group *producers, now time.Time) {
	var ids []int64
	cfg := c.broker.Config()
	group.peers = slices.DeleteFunc(group.peers, messages.Peer.Closed)
	for len(group.linedUp) > 0 && len(group.peers) > 0 &&
		len(group.open) < MaxOpenChecks && group.openBytes < MaxOpenCheckBytes && c.openBytes < MaxTotalOpenCheckBytes {
		row, ok := c.table.WithID(group.linedUp[0])
		group.linedUp = group.linedUp[1:]
		if !ok || c.isBusy(row.ID) || c.awaitsAnswer(&row) || !isDue(&row, cfg, now.UnixMilli()) || isSpent(&row, cfg) {
			continue
		}
		if group.open == nil {
			group.open = map[int64]openCheck{}
		}
		group.open[row.ID] = openCheck{group.peers[rand.IntN(len(group.peers))], now, int(row.Size)}
		group.openBytes, c.openBytes, ids = group.openBytes+int(row.Size), c.openBytes+int(row.Size), append(ids, row.ID)
	}
	if len(ids) == 0 {
		return
	}
	c.change(state.AppendTransactions(nil, entry.TransactionsChecked, ids), ids, func(err error) {
		if err != nil || c.over != nil {
			return
		}
		for _, id := range ids {
			if !c.send(id, group.open[id].peer) {
				c.close(group, id)
			}
		}
	})
}

func (c *checker) send(id int64, peer messages.Peer) (sent bool) {
	row, ok := c.table.WithID(id)
	if !ok || peer == nil {
		return false
	}
	half, err := c.halves.read(row)
	if err != nil {
		c.log.Error().Err(err).Msg("a transaction cannot be checked")
		return false
	}
	m := half.Message()
	m.Properties, m.PreparedPosition = m.Properties.With(record.PropertyCheckTimes, strconv.Itoa(int(row.Checks))), 0
	body := m.Append(make([]byte, 0, m.MaxSize()))
	record.Record(body).Stamp(id, 0, half.StoreTime())
	key := string(m.Properties.Get(record.PropertyUniqKey))
	peer.Notify(remoting.Command{Code: remoting.CheckTransactionState, Body: body, Fields: map[string]string{
		"commitLogOffset": strconv.FormatInt(id, 10), "tranStateTableOffset": "0", "msgId": key, "transactionId": key,
		"offsetMsgId": string(record.AppendID(nil, c.broker.Addr, id)), "topic": string(m.Topic), "bname": c.broker.Config().BrokerName,
	}})
	return true
}
