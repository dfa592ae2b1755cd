package netio

import (
	"container/list"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// inbox carries one frame from read to read. Whole frames never enter it.
type inbox struct {
	partial  []byte // pooled
	wanted   int    // partial's length when there is next something to decide
	accepted bool   // partial's header has passed vetting
	head     remoting.Head
	discard  int  // bytes still to come of a refused frame
	served   bool // the session has had a request in this read

	evicted atomic.Bool   // partial must go, to make room
	place   *list.Element // these two belong to unfinishedFrames
	charged int64
}

// keep appends to the partial frame. Its buffer doubles with what has arrived, whatever was announced.
func (in *inbox) keep(b []byte) {
	if size := len(in.partial) + len(b); size > cap(in.partial) {
		grown := append(byteslice.Get(max(size, 256))[:0], in.partial...)
		byteslice.Put(in.partial)
		in.partial = grown
	}
	in.partial = append(in.partial, b...)
}

func (in *inbox) drop() {
	byteslice.Put(in.partial)
	in.partial, in.accepted = nil, false
}

// patience is how long the client may take over its next bytes, or 0 between frames.
func (in *inbox) patience(usual time.Duration) time.Duration {
	switch {
	case len(in.partial) >= 4 && binary.BigEndian.Uint32(in.partial) > remoting.MaxFrameSize:
		return min(usual, ShortPatience)
	case len(in.partial) > 0 || in.discard > 0:
		return usual
	default:
		return 0
	}
}

// consume serves the frames that data completes or holds, and keeps the rest.
func (c *Conn) consume(data []byte, frame *remoting.Frame) error {
	in := &c.inbox
	for len(data) > 0 && !c.Closed() {
		switch {
		case in.discard > 0:
			n := min(in.discard, len(data))
			in.discard, data = in.discard-n, data[n:]
		case len(in.partial) > 0:
			n := min(in.wanted-len(in.partial), len(data))
			in.keep(data[:n])
			if data = data[n:]; len(in.partial) < in.wanted {
				return nil
			}
			used, err := c.advance(in.partial, frame)
			if err != nil {
				return err
			}
			if used > 0 {
				in.drop()
			}
		default:
			used, err := c.advance(data, frame)
			if err != nil {
				return err
			}
			if used == 0 {
				in.keep(data)
				return nil
			}
			data = data[used:]
		}
	}
	return nil
}

// advance serves or refuses the frame that starts b, and returns how much of b that used. If it can
// do neither yet it returns 0, and notes how many bytes it wants to see next.
func (c *Conn) advance(b []byte, frame *remoting.Frame) (used int, err error) {
	in := &c.inbox
	if len(b) < remoting.PrefixSize {
		in.wanted = remoting.PrefixSize
		return 0, nil
	}
	size, bodyAt, err := remoting.Sizes(b)
	if err != nil || len(b) < bodyAt {
		in.wanted = bodyAt
		return 0, err
	}
	if err := frame.Decode(b); err != nil {
		return 0, err
	}
	call, refusal := c.vet(frame.Head, size, size-bodyAt)
	switch {
	case refusal != nil:
		c.refuse(frame.Head, refusal)
		in.discard = max(size-len(b), 0)
	case len(b) < size:
		in.wanted, in.accepted, in.head = size, true, frame.Head
		return 0, nil
	case frame.IsResponse():
		if waiter := c.answers.Take(frame.Opaque); waiter != nil {
			waiter <- frame.Clone()
		}
	default:
		c.ledger.taken[call.class] += int64(call.charge)
		in.served = true
		c.session.Serve(call, frame)
	}
	return min(size, len(b)), nil
}

var errNoRoom = remoting.Errorf(remoting.ServiceNotAvailable,
	"too many large requests are arriving at once for the room that maxInFlightBytes allows them; try again")

// evict gives up the partial frame. A client that was still sending is told to retry; one that had stalled is closed.
func (c *Conn) evict(silentFor time.Duration) {
	in := &c.inbox
	switch {
	case len(in.partial) == 0:
	case in.accepted && silentFor < ShortPatience:
		c.refuse(in.head, errNoRoom)
		in.discard = in.wanted - len(in.partial)
	default:
		c.closeFor("its unfinished frame had stalled longest when room ran out")
	}
	in.drop()
}

// unfinishedFrames is the budget for partial frames. When it is full, those that have stalled longest go.
type unfinishedFrames struct {
	limit int64

	mu    sync.Mutex
	used  int64
	order list.List // of *Conn, the longest stalled first
}

// update charges c for its partial frame, which has just changed. It runs on c's loop.
func (u *unfinishedFrames) update(c *Conn) {
	u.mu.Lock()
	defer u.mu.Unlock()
	in := &c.inbox
	u.remove(in)
	if len(in.partial) == 0 {
		return
	}
	in.place, in.charged = u.order.PushBack(c), int64(len(in.partial))
	for u.used += in.charged; u.used > u.limit; {
		worst := u.order.Front().Value.(*Conn)
		u.remove(&worst.inbox)
		worst.inbox.evicted.Store(true)
		worst.wake()
	}
}

func (u *unfinishedFrames) remove(in *inbox) {
	if in.place != nil {
		u.order.Remove(in.place)
		u.used -= in.charged
		in.place = nil
	}
}
