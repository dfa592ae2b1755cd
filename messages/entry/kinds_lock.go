package entry

// Kinds that change who may consume a queue in order.
const (
	LockQueues   Kind = 32
	UnlockQueues Kind = 33
)
