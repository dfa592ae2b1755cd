package entry

// Kinds for an operator's changes.
const (
	OverrideSettings Kind = 36 // sets or ends overrides of the configuration
	ForbidGroup      Kind = 37 // forbids a group to read a topic, or allows it again
)
