package topic

import "context"

// askers watches the clients that have holds, each once however many it has.
type askers map[context.Context]watch

type watch struct {
	holds int
	stop  func() bool
}

// add has left called, on a goroutine of its own, if the asker ends while it has holds.
func (a askers) add(asker context.Context, left func()) {
	if asker == nil {
		return
	}
	w := a[asker]
	if w.holds++; w.holds == 1 {
		w.stop = context.AfterFunc(asker, left)
	}
	a[asker] = w
}

func (a askers) remove(asker context.Context) {
	if w := a[asker]; w.holds > 1 {
		a[asker] = watch{w.holds - 1, w.stop}
	} else if w.holds == 1 {
		w.stop()
		delete(a, asker)
	}
}
