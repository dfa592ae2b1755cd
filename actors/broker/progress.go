package broker

import "github.com/apogee-mq/apogee/storage/state"

// Progress is how far a group has got in one queue.
type Progress struct {
	Committed int64 // everything below it is consumed
	Ready     int64 // messages waiting to be handed out
	InFlight  int64 // handed out and not yet confirmed
}

// ProgressSource reports the progress of groups that consume in some way other than pulling.
type ProgressSource interface {
	// Progress is false for a cursor that is not consumed in that way.
	Progress(state.Cursor) (Progress, bool)
	// Reset returns entries that make a cursor forget what it has handed out, to be stored together with its new offset.
	Reset(state.Commit) []byte
}
