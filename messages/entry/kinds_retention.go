package entry

// Kept is a copy of a [Message] that outlives its segment. It has the same queue offset and store time.
const Kept Kind = 4

// Kinds of retention, redrives and deduplication.
const (
	TrimQueues Kind = 56 // the messages below some offsets are gone
	Redrive    Kind = 57 // how far a topic of dead letters has been sent back, and is to be
	SendMark   Kind = 58 // follows a message that is not to be stored again
)

// InQueue tells whether the entry is a message that consumers can read.
func (k Kind) InQueue() bool { return k == Message || k == Kept }
