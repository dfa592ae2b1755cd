package entry

// Kinds that change transactions. Each lists them by the positions at which their half messages were first stored.
const (
	TransactionsSettled   Kind = 20 // a committed one's message is in the same append
	TransactionsChecked   Kind = 21
	TransactionsAbandoned Kind = 22
	TransactionsResumed   Kind = 23
)
