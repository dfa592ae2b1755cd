package entry

// Kinds for an operator's reset of a group's offsets.
const (
	ResetOffsets Kind = 34 // moves cursors, and may mark that their consumers must be told
	ResetNoticed Kind = 35 // a consumer has been told
)
