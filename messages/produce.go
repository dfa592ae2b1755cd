package messages

import (
	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
)

// AnyQueue leaves the choice of queue to the broker.
const AnyQueue = -1

// Draft is a producer's message on its way to becoming an entry.
type Draft struct {
	record.Message
	Sender            Peer   // nil unless it came over a Remoting connection
	Group             []byte // the producer's
	MaxReconsumeTimes int32  // -1 unless the client says
	InBatch           bool

	// The broker fills these in.
	Kind    entry.Kind
	Tag     []byte
	Trailer []byte // what the kind stores after the record
	// ClampQueue takes a queue beyond the topic's last to mean the last.
	ClampQueue bool
	// Receipt is what the producer is told besides where the message is.
	Receipt map[string]string

	Scratch record.Properties // reused from one draft to the next
}

// Send is one request's share of a [Produce]: one message, or a batch for one queue.
type Send struct {
	Size       int // of its entries; 0 once it is refused
	QueueID    int32
	ClampQueue bool
	Receipt    map[string]string
	Err        error // why the topic refused it
}

// Produce carries sends to their topic's actor, which checks them and passes the Append on to the writer.
type Produce struct {
	Append
	Sends []Send
	// A topic that does not exist is made like Template, with at most TemplateQueues queues.
	Template       string
	TemplateQueues int32
}

// Begin takes a pooled buffer for about that many bytes of entries.
func (p *Produce) Begin(capacity int, done func(error)) {
	p.Append = Append{Entries: byteslice.Get(capacity)[:0], Done: done, Impatient: true}
}

// Release gives the buffer back, for another [Produce.Begin]. It is not for one that failed, which an actor may still know.
func (p *Produce) Release() {
	byteslice.Put(p.Entries)
	clear(p.Sends)
	p.Entries, p.Sends = nil, p.Sends[:0]
}

// Add encodes a prepared draft as a send of its own.
func (p *Produce) Add(d *Draft) {
	p.Sends = append(p.Sends, Send{QueueID: d.QueueID, ClampQueue: d.ClampQueue, Receipt: d.Receipt})
	p.Extend(d)
}

// Extend encodes a prepared draft as a further message of the last send.
func (p *Produce) Extend(d *Draft) {
	before := len(p.Entries)
	p.Entries = entry.AppendRecord(p.Entries, d.Kind, 0, &d.Message, d.Tag, d.Trailer)
	p.Sends[len(p.Sends)-1].Size += len(p.Entries) - before
}

// DropLast takes back the last send.
func (p *Produce) DropLast() {
	last := len(p.Sends) - 1
	p.Entries, p.Sends = p.Entries[:len(p.Entries)-p.Sends[last].Size], p.Sends[:last]
}
