package netio

import (
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// class is a kind of request with a budget of its own, so that a flood of one kind cannot stop the others.
type class uint8

const (
	sends class = iota
	pulls
	control
	classes
)

// charges are bytes by class.
type charges [classes]int64

// classify tells which budget a request of so many bytes uses, and how much of it.
func classify(code int32, size int) (class, int64) {
	switch code {
	case remoting.SendMessageV2, remoting.SendMessage, remoting.SendBatchMessage, remoting.SendReplyMessage, remoting.SendReplyMessageV2:
		return sends, int64(max(size, MinRequestCharge))
	case remoting.PullMessage, remoting.LitePullMessage, remoting.PopMessage, remoting.Notification, remoting.RelayGRPC:
		return pulls, int64(max(size, MinRequestCharge))
	default:
		return control, int64(max(size, MinControlCharge))
	}
}

// budget is bytes that all connections share.
type budget struct {
	limit int64
	used  atomic.Int64
	full  error
}

func (b *budget) open(what string, limit int64) {
	b.limit = limit
	b.full = remoting.Errorf(remoting.ServiceNotAvailable,
		"too many %s in flight: this connection has its share of the %d bytes that maxInFlightBytes allows them; try again", what, limit)
}

// admits tells whether a connection that holds own bytes, of all that are held, may take more. The
// fuller the budget, the less a connection may hold, so a flood leaves room for modest clients.
func (b *budget) admits(own, all, more int64) bool {
	switch after := all + more; {
	case after <= b.limit/4*3:
		return own < b.limit/8*5
	case after <= b.limit/16*15:
		return own <= b.limit/512
	case after <= b.limit:
		return own <= b.limit/8192
	default:
		return all <= 0 // however small the budget, one request fits
	}
}

func (b *budget) crowded() bool { return b.used.Load() > b.limit/4*3 }

var errDraining = remoting.Errorf(remoting.ServiceNotAvailable, "the server is stopping")

// ledger is one read's view of the budgets, so that admitting a frame takes no lock and no atomic.
type ledger struct {
	own, all charges // as of the last settlement
	taken    charges // since then
	refusal  error   // for every request; set under the connection's lock, or the server's
}

// settle books what the read has taken, and looks at the budgets afresh. The caller holds c.mu.
func (c *Conn) settle() {
	l := &c.ledger
	c.book(l.taken, +1)
	l.own, l.taken = c.held, charges{}
	for k := range classes {
		l.all[k] = c.server.requests[k].used.Load()
	}
	if l.refusal == nil && c.server.draining.Load() {
		l.refusal = errDraining
	}
}

// book adds or removes charges. A call may finish before its read settles, so sums can dip below zero.
func (c *Conn) book(amounts charges, sign int64) {
	for k, amount := range amounts {
		if amount != 0 && !c.writtenOff {
			c.held[k] += sign * amount
			c.server.requests[k].used.Add(sign * amount)
		}
	}
}

// vet decides on a frame from its header alone. It returns the call to make, or why not.
func (c *Conn) vet(head remoting.Head, size, bodySize int) (Call, error) {
	k, charge := classify(head.Code, size)
	call := Call{conn: c, head: head, charge: int32(charge), class: k}
	switch limit := c.server.cfg.MaxBodySize; {
	case k == sends && bodySize > limit:
		return call, remoting.Errorf(remoting.MessageIllegal, "a body of %d bytes is over maxMessageSize, which is %d", bodySize, limit)
	case size > remoting.MaxFrameSize:
		return call, remoting.Errorf(remoting.MessageIllegal, "a frame of %d bytes is over the limit of %d", size, remoting.MaxFrameSize)
	case head.IsResponse():
		return call, nil
	case c.ledger.refusal != nil:
		return call, c.ledger.refusal
	case c.fits(k, charge):
		return call, nil
	}
	c.mu.Lock()
	c.settle() // calls may have finished since the read began
	c.mu.Unlock()
	if c.fits(k, charge) {
		return call, nil
	}
	return call, c.server.requests[k].full
}

func (c *Conn) fits(k class, charge int64) bool {
	l := &c.ledger
	return c.server.requests[k].admits(l.own[k]+l.taken[k], l.all[k]+l.taken[k], charge)
}

// refuse answers a request that was not admitted.
func (c *Conn) refuse(head remoting.Head, why error) {
	if !head.IsResponse() {
		Call{conn: c, head: head}.Fail(why)
	}
	if c.session == nil || c.transport == barred {
		c.Close()
	}
}
