package state

// Resets has no entries yet.
type Resets struct{ emptyTable }

func newResets(*State) *Resets { return &Resets{} }
