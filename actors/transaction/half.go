package transaction

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxPropertiesSize leaves room for what a check or an abandonment adds to a half message.
const MaxPropertiesSize = record.MaxPropertiesSize - 384

// park is the send rule that makes a half message.
func (t *Transactions) park(d *messages.Draft) error {
	var isHalf, delayed bool
	var group []byte
	for name, value := range d.Properties.All() {
		switch string(name) {
		case record.PropertyHalf:
			isHalf = bytes.EqualFold(value, []byte("true"))
		case record.PropertyProducerGroup:
			group = value
		case "DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS":
			n, _ := remoting.ParseInt(value)
			delayed = delayed || n > 0
		}
	}
	if !isHalf {
		return nil
	}
	if group == nil {
		if err := remoting.CheckGroupName(string(d.Group)); err != nil {
			return remoting.Errorf(remoting.MessageIllegal, "a half message needs a producer group to be checked with: %v", err)
		}
		group, d.Properties = d.Group, d.Properties.With(record.PropertyProducerGroup, string(d.Group))
	}
	switch {
	case d.InBatch:
		return remoting.Errorf(remoting.MessageIllegal, "a transaction's half message cannot be sent in a batch")
	case delayed:
		return remoting.Errorf(remoting.MessageIllegal, "a transaction's half message cannot be delayed")
	case len(d.Properties) > MaxPropertiesSize:
		return remoting.Errorf(remoting.MessageIllegal, "a half message's properties take %d bytes, over the limit of %d", len(d.Properties), MaxPropertiesSize)
	}
	d.Kind, d.PreparedPosition = entry.Half, 0
	d.SysFlag |= record.FlagPrepared
	t.broker.Members.Learn(d.Sender, members.HalfSender, group, time.Now())
	return nil
}

// errLost means that a half message is damaged, or that a repair has removed it.
var errLost = errors.New("its half message is lost")

// halfReader reads half messages into one buffer, so each is valid until the next.
type halfReader struct {
	store  *storage.Store
	buffer entry.Entry
}

func (r *halfReader) read(row state.Transaction) (record.Record, error) {
	r.buffer = slices.Grow(r.buffer[:0], int(row.Size))[:row.Size]
	err := r.store.EntryInto(r.buffer, row.At)
	if err == nil && r.buffer.Kind() == entry.Half {
		return r.buffer.Record(), nil
	}
	if _, damaged := errors.AsType[*commitlog.DamageError](err); damaged || errors.Is(err, commitlog.ErrGone) {
		err = fmt.Errorf("%w: %w", errLost, err)
	} else if err == nil {
		err = errLost
	}
	return nil, fmt.Errorf("the transaction at log position %d: %w", row.ID, err)
}

// released is a half message as consumers may see it. Its properties are built in scratch.
func released(half record.Record, id int64, scratch record.Properties) record.Message {
	m := half.Message()
	m.Properties, m.PreparedPosition, m.SysFlag = scratch[:0], id, m.SysFlag&^record.FlagTransaction
	for name, value := range half.Properties().All() {
		if string(name) != record.PropertyHalf {
			m.Properties = m.Properties.Add(string(name), value)
		}
	}
	return m
}
