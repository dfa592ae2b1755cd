package transaction

import (
	"errors"
	"strconv"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// abandonSpent sets aside the transactions whose checks have run out, one append at a time.
func (c *checker) abandonSpent() {
	if len(c.spent) == 0 || c.abandoning || c.noRoom() != nil {
		return
	}
	topic := c.ctx.Store.Topics.Named(catalog.AbandonedTransactionsTopic)
	if topic == nil {
		c.makeTopic()
		return
	}
	var entries []byte
	var ids []int64
	for ; len(c.spent) > 0 && len(entries) < batchSize; c.spent = c.spent[1:] {
		row, ok := c.table.WithID(c.spent[0])
		if !ok || c.isBusy(row.ID) || !isSpent(&row, c.broker.Config()) {
			continue
		}
		half, err := c.halves.read(row)
		if err == nil {
			// The copy of the half message lets it be resumed for as long as the topic shows it.
			entries = state.AppendHalfCopy(topic.AppendMessage(entries, c.forDisplay(half, row)), row, half.Message())
		} else if c.log.Error().Err(err).Msg("a transaction cannot be set aside"); !errors.Is(err, errLost) {
			continue
		}
		ids = append(ids, row.ID)
	}
	if len(ids) == 0 {
		return
	}
	c.log.Warn().Int("count", len(ids)).Str("topic", topic.Name).Msg("setting aside transactions that no check has decided")
	c.abandoning = true
	c.change(state.AppendTransactions(entries, entry.TransactionsAbandoned, ids), ids, func(err error) {
		if c.abandoning = false; err == nil && c.over == nil {
			c.abandonSpent()
		}
	})
}

func (c *checker) forDisplay(half record.Record, row state.Transaction) record.Message {
	m := released(half, row.ID, nil)
	m.Properties = m.Properties.With(record.PropertyRealTopic, string(m.Topic)).With(record.PropertyRealQueue, strconv.Itoa(int(m.QueueID))).
		With(record.PropertyCheckTimes, strconv.Itoa(int(row.Checks)))
	m.StoreHost = c.broker.Addr
	return m
}

// makeTopic does not wait, since name servers may be slow. A later survey finds the topic.
func (c *checker) makeTopic() {
	if c.makingTopic.Swap(true) {
		return
	}
	go func() {
		defer c.makingTopic.Store(false)
		if err := c.broker.Catalog.EnsureTopics(remoting.NewTopicConfig(catalog.AbandonedTransactionsTopic, 1)); err != nil {
			c.log.Error().Err(err).Msg("transactions cannot be set aside")
		}
	}()
}
