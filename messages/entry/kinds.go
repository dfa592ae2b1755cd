package entry

// Kind says what an entry's payload is. The numbers are part of the store's format.
type Kind uint16

// Kinds whose payload starts with a message record, which the writer stamps.
const (
	Message Kind = 1 // visible in its queue; the only kind that takes a queue offset
	Timer   Kind = 2 // parked until it is due
	Half    Kind = 3 // parked until its transaction is decided

	firstControlKind Kind = 8
)

// Kinds that change a table.
const (
	Void        Kind = 8 // stands where a repair removed damaged bytes
	PutTopic    Kind = 9
	DeleteTopic Kind = 10
	PutGroup    Kind = 11
	DeleteGroup Kind = 12
	Offsets     Kind = 13
	SkipQueue   Kind = 14 // an imported queue starts, or goes on, at a later offset
)

// KindLimit is above every kind.
const KindLimit = 64

// HasRecord tells whether the payload starts with a message record.
func (k Kind) HasRecord() bool { return k < firstControlKind }

// KindSet is a set of kinds.
type KindSet uint64

// With adds a kind.
func (s KindSet) With(k Kind) KindSet { return s | 1<<k }

// Has tells whether a kind is in the set.
func (s KindSet) Has(k Kind) bool { return s&(1<<k) != 0 }
