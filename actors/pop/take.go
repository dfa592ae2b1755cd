package pop

import (
	"errors"
	"math"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// take is one try at serving a waiter.
type take struct {
	Result
	waiter *waiter
	pop    state.Pop

	portions      []*portion
	planned, size int

	more    bool // another try may find what this one did not
	crowded bool // there is no room for the reply
	skipped bool // the client is gone
	err     error
}

func (t *take) add(p *portion, fetch *storage.Fetch) {
	p.fetches = append(p.fetches, fetch)
	t.planned, t.size = t.planned+len(fetch.Slots), t.size+fetch.Size
}

func (t *take) full() bool { return t.planned >= t.waiter.MaxMessages || t.size >= broker.MaxPullBytes }

func (t *take) release() {
	for _, p := range t.portions {
		for _, fetch := range p.fetches {
			fetch.Release()
		}
	}
	t.portions = nil
}

// read fills the reply and the pop's entry. A queue that cannot be read holds up no other.
func (t *take) read(b *broker.Broker) {
	if t.size > 0 {
		if t.crowded = !t.waiter.Receiver.Reserve(t.size); t.crowded {
			return
		}
		t.Records, t.Reserved = byteslice.Get(t.size)[:0], t.size
	}
	room := t.waiter.MaxMessages
	for _, p := range t.portions {
		v := p.view
		g := state.Grant{QueueID: v.cursor.QueueID, Seen: v.Next, Min: v.queue.Min, Lost: p.lost}
		t.more = t.more || p.leavesSome()
		switch err := t.readPortion(p, &g, room); {
		case errors.Is(err, commitlog.ErrGone): // expiry came between the index and the log
			t.more = true
		case err != nil:
			t.err = b.ReadFailed(err)
		}
		taken := len(g.Fresh) + len(g.Again)
		if g.Next, room = v.start, room-taken; taken+len(g.Lost) > 0 || v.needsUpkeep() {
			t.pop.Grants = append(t.pop.Grants, g)
		}
		v.Popped, v.Next, v.Floor, v.granted = true, v.start, max(v.Floor, v.queue.Min), v.granted || taken > 0
	}
	if len(t.Records) == 0 {
		t.discard()
	}
}

func (t *take) readPortion(p *portion, g *state.Grant, room int) error {
	v := p.view
	for _, fetch := range p.fetches {
		planned, end := len(fetch.Slots), len(t.Records)
		records, err := fetch.Read(t.Records[end:end+fetch.Size], room)
		if err != nil {
			return err
		}
		t.Records = t.Records[:end+len(records)]
		if !p.isAgain() {
			g.Fresh = make([]int64, len(fetch.Slots))
			for i, slot := range fetch.Slots {
				g.Fresh[i] = slot.Offset
			}
			t.Rest, v.start = t.Rest-(fetch.Next-v.start), fetch.Next
			t.more = t.more || v.start < v.queue.Next
			return nil
		}
		for message := range Records(records) {
			d := p.again[len(g.Again)]
			retries := d.NextRetries()
			if t.pop.Repeat {
				retries = d.Retries
			}
			message.SetReconsumeTimes(int32(min(int64(message.ReconsumeTimes())+int64(retries), math.MaxInt32)))
			g.Again, v.againFrom = append(g.Again, d.Offset), d.Offset+1
		}
		if len(fetch.Slots) < planned {
			break // at damage, which the next pop reports
		}
	}
	return nil
}

// keepGranted drops the records that an ack, an extension or a reset got to first, and counts the rest.
func (t *take) keepGranted(pops *state.Pops) (count int, all bool) {
	read, kept := 0, 0
	for message := range Records(t.Records) {
		cursor := state.Cursor{Group: t.pop.Group, TopicID: t.pop.TopicID, QueueID: message.QueueID()}
		if pops.Granted(cursor, message.QueueOffset(), t.PoppedAt) {
			if kept != read {
				copy(t.Records[kept:], message)
			}
			kept, count = kept+len(message), count+1
		}
		read += len(message)
	}
	if t.Records = t.Records[:kept]; kept == 0 {
		t.discard()
	}
	return count, kept == read
}

func (t *take) deliver() {
	result := t.Result
	t.Result = Result{} // the buffer is the receiver's now
	t.waiter.deliver(result)
}

func (t *take) discard() {
	if t.Reserved > 0 {
		byteslice.Put(t.Records)
		t.waiter.Receiver.Unreserve(t.Reserved)
	}
	t.Records, t.Reserved = nil, 0
}
