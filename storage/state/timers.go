package state

// Timers has no entries yet.
type Timers struct{ emptyTable }

func newTimers(*State) *Timers { return &Timers{} }
