package timer

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
)

// mostOnFullDisk is how many bytes of timers may be copied into the disk's reserve, to free what they hold back.
const mostOnFullDisk = 16 << 20

// answer takes a request's first outcome. A restart may bring a second.
type answer chan error

func (a answer) Fail(err error) {
	select {
	case a <- err:
	default:
	}
}

type carry struct {
	answer
	below  int64
	scan   *storage.TimerScan
	copied atomic.Int64
}

// Carry appends the pending timers below a position again, so that the log there can expire.
func (t *Timers) Carry(below int64) error {
	store := t.broker.Journal.Store()
	size := 0
	err := eachPending(store.Store, below, func(timer index.Timer) bool {
		size += int(timer.Size)
		return size <= mostOnFullDisk
	})
	switch {
	case err != nil || size == 0:
	case size > mostOnFullDisk && store.CheckRoom() != nil:
		err = errors.New("the disk has no room for their copies")
	default:
		err = t.copyBelow(store.Store, below)
	}
	// Under asynchronous flushing, the copies and fired messages must reach the disk before their timers leave it.
	if err == nil && store.Timers.View().End > 0 {
		err = errors.Join(store.Sync(), store.Err())
	}
	if err != nil {
		return fmt.Errorf("keeping the log for its timers: %w", err)
	}
	return nil
}

// churn is how far copying has run ahead of the log's other growth.
type churn struct {
	sync.Mutex
	bytes, logEnd int64
}

// copyBelow stops once timers alone fill a capped log, where each copy would only push out the one before.
func (t *Timers) copyBelow(store *storage.Store, below int64) error {
	const copiedPerNewByte = 4
	t.churn.Lock()
	defer t.churn.Unlock()
	_, before := store.Extent()
	t.churn.bytes, t.churn.logEnd = max(t.churn.bytes-copiedPerNewByte*max(before-t.churn.logEnd, 0), 0), before
	if limit := t.broker.Config().MaxStoreSize; limit > 0 && t.churn.bytes > limit {
		return fmt.Errorf("they fill the %d bytes of maxStoreSize", limit)
	}
	request := &carry{answer: make(answer, 1), below: below}
	t.actor.Send(request)
	err := <-request.answer
	copied := request.copied.Load()
	t.churn.bytes, t.churn.logEnd = t.churn.bytes+copied, before+copied
	return err
}

func (c *core) carry() {
	for len(c.carries) > 0 {
		request := c.carries[0]
		if request.scan == nil {
			request.scan = c.ctx.Store.ScanTimers(request.below)
		}
		entries, err := c.mover.carry(request.scan)
		if entries != nil {
			request.copied.Add(int64(len(entries)))
			c.append(entries, func(error) {})
			return
		}
		request.Fail(err)
		c.carries = c.carries[1:]
	}
}
