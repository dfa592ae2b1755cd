package state

// Accounts has no entries yet.
type Accounts struct{ emptyTable }

func newAccounts(*State) *Accounts { return &Accounts{} }
