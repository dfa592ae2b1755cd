package state

// Epochs has no entries yet.
type Epochs struct{ emptyTable }

func newEpochs(*State) *Epochs { return &Epochs{} }
