package migrate

import (
	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/transaction"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/rocketmq"
)

// transactions is what the log says of the half messages that RocketMQ's checker had yet to pass.
// It writes a half message again for each check, and a decision names the offset of only one of the copies.
type transactions struct {
	checked  int64
	byOffset map[int64]identity
	// undecided turns false, for good, once any copy is decided.
	undecided map[identity]bool
}

func newTransactions(source *rocketmq.Store) transactions {
	checked, _ := source.Offset(rocketmq.HalfTopic, rocketmq.TransactionGroup, 0)
	return transactions{checked: checked, byOffset: map[int64]identity{}, undecided: map[identity]bool{}}
}

func (m *migration) parkHalf(r record.Record) {
	t := &m.transactions
	if r.QueueOffset() < t.checked {
		return
	}
	id := identify(r, realTopic(r))
	t.byOffset[r.QueueOffset()] = id
	if first, ok := remoting.ParseInt(r.Properties().Get(rocketmq.PropertyFirstHalf)); ok {
		t.byOffset[first] = id
	}
	if _, seen := t.undecided[id]; !seen {
		t.undecided[id] = true
		m.waiting.Add(r)
	}
}

func (m *migration) noteDecisions(r record.Record) {
	for offset := range rocketmq.Decided(r) {
		if id := m.transactions.byOffset[offset]; m.transactions.undecided[id] {
			m.transactions.undecided[id] = false
		}
	}
}

// noteAbandoned forgets a transaction, since an operator may resume it with a later copy.
func (m *migration) noteAbandoned(r record.Record) {
	m.left.count("abandoned transaction", "can be read in "+catalog.AbandonedTransactionsTopic+", but not resumed", "")
	delete(m.transactions.undecided, identify(r, realTopic(r)))
}

func (m *migration) unparkHalf(r record.Record) error {
	id := identify(r, realTopic(r))
	if !m.transactions.undecided[id] {
		return nil
	}
	m.transactions.undecided[id] = false
	t, message := m.released(r, "undecided transaction", record.PropertyCheckTimes, rocketmq.PropertyFirstHalf)
	if t == nil {
		return nil
	}
	// A crash loses the last decisions, and one that races with a check leaves the newer copy open. Neither must commit twice.
	if committed, err := m.findTwin(t, r); err != nil || committed != nil {
		return err
	}
	if len(message.Properties) > transaction.MaxPropertiesSize {
		m.left.count("undecided transaction", "with too many bytes of properties, for topic", t.oldName)
		return nil
	}
	message.SysFlag = message.SysFlag&^record.FlagTransaction | record.FlagPrepared
	m.store.AddRecord(entry.Half, t.ID, &message, nil, 0, r.StoreTime())
	m.counts.Transactions++
	return nil
}
