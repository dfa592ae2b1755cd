// Package messages holds what front ends and actors send each other. Its sub-packages hold the codecs.
package messages

import "time"

// Append asks the log's writer to store entries, all or none. With no entries it is a barrier:
// it is done once everything before it has been applied.
type Append struct {
	// Entries are stamped in place, and must stay untouched until Done.
	Entries []byte
	// Essential entries may use the disk's reserve. Producers' messages are not.
	Essential bool
	// Generation, unless 0, names the opening of the store on whose state the entries were decided.
	// They are refused if it has been opened again since.
	Generation uint64
	// Done is called once, with nil when the entries are as safe as the broker promises and visible to
	// readers. It runs on an actor of the log and must not block.
	Done func(error)
	// Shortfall is 0 when Done is called with nil, unless a master with a fixed role stored the entries less safely than it
	// promises. It is then the status that tells a producer so: no slave, or no answer from it in time.
	Shortfall int32
	// Impatient appends may also be done, with that Shortfall, when such a master's own disk is slow. They are not visible yet.
	Impatient bool
	// Began is set by the journal, on its own clock, unless the entries are essential.
	Began time.Duration

	finished bool
}

// Finish calls Done unless that has happened.
func (a *Append) Finish(err error) {
	if !a.finished {
		a.finished = true
		a.Done(err)
	}
}

// Fail finishes an append that was not stored. It may be called again while an actor restarts,
// so an Append that failed must not be reused.
func (a *Append) Fail(err error) { a.Finish(err) }
