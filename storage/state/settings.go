package state

// Settings has no entries yet.
type Settings struct{ emptyTable }

func newSettings(*State) *Settings { return &Settings{} }
