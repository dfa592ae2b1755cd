package state

// Locks has no entries yet.
type Locks struct{ emptyTable }

func newLocks(*State) *Locks { return &Locks{} }
