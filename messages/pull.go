package messages

import (
	"context"
	"time"

	"github.com/apogee-mq/apogee/messages/filter"
)

// Hold asks a topic's actor to wait for messages.
type Hold struct {
	QueueID int32 // or AnyQueue
	Until   time.Time
	Asker   context.Context // if set, its end is also the hold's
	// Ready closes the gap between looking and waiting: the actor asks it once, on arrival. It must not block.
	Ready func() bool
	// Resume is called once, off the actor's goroutine, when it is worth looking again: there may be
	// messages, the time is up, the topic changed, or its actor restarted.
	Resume func()
}

// Abandoned tells whether nobody is left to answer.
func (h *Hold) Abandoned() bool { return h.Asker != nil && h.Asker.Err() != nil }

// Fail has the holder look again, which is all that a lost hold needs.
func (h *Hold) Fail(error) { go h.Resume() }

// Pull asks for the messages of a queue from an offset on.
type Pull struct {
	Group, Topic          string
	QueueID               int32
	Offset                int64
	Commit                int64 // the group's offset to store, or -1
	MaxMessages, MaxBytes int
	Filter                filter.Filter
	HoldUntil             time.Time       // zero to answer at once
	Asker                 context.Context // if set, it is done once the client has gone
	Puller                Puller
}

// PullResult answers a [Pull].
type PullResult struct {
	Status         int32 // a Remoting status: success, or one of the three for pulls
	Next, Min, Max int64
	Records        []byte // from gnet's byteslice pool; the puller returns it there
	Reserved       int    // the puller's to give back
}

// Puller takes the answer to a [Pull]: exactly one Deliver or Fail.
type Puller interface {
	// Reserve asks for room for records before they are read. Unreserve gives it back unused.
	Reserve(bytes int) bool
	Unreserve(bytes int)
	Deliver(PullResult)
	Fail(error)
}
