package entry

// Kinds that change what groups have popped.
const (
	Pop       Kind = 24
	PopAck    Kind = 25
	PopExtend Kind = 26
	PopMode   Kind = 27
)
