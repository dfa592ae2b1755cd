package access

import (
	"errors"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// A request that names a message by its log position is judged by the topic that the store has there.
// The topic in its header is optional, and only the client's word.

// locator reads a log position from a header.
type locator func(remoting.Fields) (int64, error)

func numberIn(key string) locator {
	return func(fields remoting.Fields) (int64, error) {
		r := fields.Reader()
		position := r.Int64(key)
		return position, r.Err()
	}
}

func offsetID(fields remoting.Fields) (int64, error) {
	_, position, err := record.ParseID(string(fields.Get("msgId")))
	if err != nil {
		return 0, remoting.Errorf(remoting.InvalidParameter, "msgId: %v", err)
	}
	return position, nil
}

func messageAt(actions auth.Actions, locate locator) claim {
	return func(c *check) {
		if position, ok := c.position(locate); ok {
			c.allowMessage(actions, position, c.read(position))
		}
	}
}

// endedTransaction asks the table first, since an undecided transaction outlives its place in the log.
func endedTransaction(c *check) {
	if id, ok := c.position(numberIn("commitLogOffset")); ok && !c.allowUndecided(auth.Pub, id) {
		c.allowMessage(auth.Pub, id, c.read(id))
	}
}

// resumedTransaction follows an abandoned transaction's copy to the transaction.
func resumedTransaction(c *check) {
	position, ok := c.position(offsetID)
	if !ok {
		return
	}
	message := c.read(position)
	if message != nil && (message.PreparedPosition() == 0 || !c.allowUndecided(auth.Update, message.PreparedPosition())) {
		c.allowMessage(auth.Update, position, message)
	}
}

func (c *check) position(locate locator) (position int64, ok bool) {
	if c.guard.journal == nil {
		c.err = RequireSuper(c.user)
	} else {
		position, c.err = locate(c.request.Fields)
	}
	return position, c.err == nil
}

// read returns nil after a failure. A position that holds nothing yet is refused too, or a message could arrive there unchecked.
func (c *check) read(position int64) record.Record {
	if !c.mayBlock() {
		return nil
	}
	e, err := c.guard.journal.Store().Entry(position)
	if errors.Is(err, commitlog.ErrNoEntry) || err == nil && !e.Kind().HasRecord() {
		err = remoting.Errorf(remoting.SystemError, "there is no message at log position %d", position)
	}
	if c.err = err; err != nil {
		return nil
	}
	return e.Record()
}

func (c *check) allowMessage(actions auth.Actions, position int64, message record.Record) {
	if message != nil {
		c.allowUnnamed(actions, position, string(message.Topic()))
	}
}

// allowUndecided tells whether there is such a transaction.
func (c *check) allowUndecided(actions auth.Actions, id int64) bool {
	store := c.guard.journal.Store()
	row, found := store.Transactions.WithID(id)
	if !found {
		return false
	}
	topic := store.Topics.WithID(row.TopicID)
	if topic != nil {
		c.allowUnnamed(actions, id, topic.Name)
	}
	return topic != nil
}

// allowUnnamed does not tell the client which topic it has come upon.
func (c *check) allowUnnamed(actions auth.Actions, position int64, topic string) {
	if c.allow(actions, auth.OfTopic(topic)); c.err != nil {
		c.err = remoting.Errorf(remoting.NoPermission, "user %q has no permission for %s on the topic of the message at log position %d",
			c.user.User, actions, position)
	}
}
