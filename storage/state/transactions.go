package state

// Transactions has no entries yet.
type Transactions struct{ emptyTable }

func newTransactions(*State) *Transactions { return &Transactions{} }
