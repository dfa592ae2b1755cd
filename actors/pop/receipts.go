package pop

import (
	"time"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Receipt names the pop that messages came from.
type Receipt struct {
	Group, Topic string
	QueueID      int32
	PoppedAt     int64 // from the pop, or from any extension since
	Ordered      bool
}

// Ack says that messages are consumed. It is honoured however late, unless the pop was ordered and another
// has taken its place, or the group's offset has been reset since. Success means that they never come back,
// other than with an earlier message of a [Request.Whole] batch.
type Ack struct {
	Receipt
	Offsets []int64
	Done    func(error) // called once; must not block
}

// Extension changes how long a message stays hidden, counting from now.
type Extension struct {
	Receipt
	Offset    int64
	Invisible time.Duration
	Suspend   bool // the next delivery uses up no attempt
	// Done is called once, with the PoppedAt of the new receipt, and must not block. Older receipts of this delivery stay valid.
	Done func(poppedAt int64, err error)

	cursor state.Cursor
	at     int64
}

// Ack serves an acknowledgement.
func (s *Service) Ack(a *Ack) { s.ref.Send(a) }

// Extend serves an extension.
func (s *Service) Extend(e *Extension) {
	if e.Invisible < 0 || e.Invisible > MaxInvisible {
		e.Fail(badInvisible(e.Invisible, 0))
		return
	}
	s.ref.Send(e)
}

// Fail refuses the request.
func (a *Ack) Fail(err error) { a.Done(err) }

// Fail refuses the request.
func (e *Extension) Fail(err error) { e.Done(0, err) }

func (c *core) ack(a *Ack) {
	cursor, err := c.cursorOf(&a.Receipt)
	if err != nil {
		a.Fail(err)
		return
	}
	settled := true
	for _, offset := range a.Offsets {
		status := c.Store.Pops.Receipt(cursor, offset, a.PoppedAt)
		if status == state.ReceiptUnknown || status == state.ReceiptSuperseded && a.Ordered {
			a.Fail(a.refusal(offset, status))
			return
		}
		settled = settled && status == state.ReceiptSettled
	}
	if settled {
		a.Done(nil)
		return
	}
	c.entries = state.AppendPopAck(c.entries, &c.scratch, cursor, a.PoppedAt, a.Offsets)
	c.await(a)
}

func (a *Ack) applied(c *core) {
	if a.Ordered {
		c.stirQueue(&a.Receipt)
	}
	a.Done(nil)
}

func (c *core) extend(e *Extension) {
	var err error
	if e.cursor, err = c.cursorOf(&e.Receipt); err != nil {
		e.Fail(err)
		return
	}
	if status := c.Store.Pops.Receipt(e.cursor, e.Offset, e.PoppedAt); status != state.ReceiptCurrent {
		e.Fail(e.refusal(e.Offset, status))
		return
	}
	e.at = time.Now().UnixMilli()
	c.entries = state.AppendPopExtend(c.entries, &c.scratch, e.cursor, e.PoppedAt, e.Offset, e.at+e.Invisible.Milliseconds(), e.Suspend)
	c.await(e)
}

func (e *Extension) applied(c *core) {
	c.stirQueue(&e.Receipt)
	// A redelivery or a reset may have come first.
	if status := c.Store.Pops.Receipt(e.cursor, e.Offset, e.PoppedAt); status == state.ReceiptUnknown || status == state.ReceiptSuperseded {
		e.Fail(e.refusal(e.Offset, status))
		return
	}
	e.Done(max(e.at, e.PoppedAt), nil)
}

func (c *core) cursorOf(r *Receipt) (state.Cursor, error) {
	topic, err := c.broker.Topic(r.Topic)
	if err != nil {
		return state.Cursor{}, err
	}
	if r.QueueID < 0 || r.QueueID >= topic.Queues() && !state.IsLiteQueue(r.QueueID) {
		return state.Cursor{}, remoting.Errorf(remoting.MessageIllegal, "topic %s has no queue %d: it has %d", r.Topic, r.QueueID, topic.Queues())
	}
	return state.Cursor{Group: r.Group, TopicID: topic.ID, QueueID: r.QueueID}, nil
}

func (r *Receipt) refusal(offset int64, status state.ReceiptStatus) error {
	reason := "is not for a delivery that the broker knows; the offset may have been reset"
	switch status {
	case state.ReceiptSettled:
		reason = "is for a message that is already acknowledged"
	case state.ReceiptSuperseded:
		reason = "has run out, and the message has been delivered again"
	}
	return remoting.Errorf(remoting.NoMessage, "the receipt of group %.200q for offset %d in queue %d of topic %s %s", r.Group, offset, r.QueueID, r.Topic, reason)
}

func (c *core) stirQueue(r *Receipt) {
	if c.abandoned != nil || state.IsLiteQueue(r.QueueID) { // the table says whom those concern
		return
	}
	for _, queueID := range [...]int32{r.QueueID, messages.AnyQueue} {
		for _, lobby := range c.lobbies(lineKey{r.Group, r.Topic}, source{queueID: queueID}) {
			c.stir(lobby)
		}
	}
}
