// Package spawn starts the short-lived goroutines of the hot path.
package spawn

// Go runs f on a new goroutine whose stack is large enough for most requests. A stack that has to grow deep
// in a call is copied frame by frame, which costs more than serving a message.
func Go(f func()) {
	go func() {
		growStack(0)
		f()
	}()
}

//go:noinline
func growStack(i int) byte {
	var room [8 << 10]byte
	return room[i]
}
