package state

// Pops has no entries yet.
type Pops struct{ emptyTable }

func newPops(*State) *Pops { return &Pops{} }
