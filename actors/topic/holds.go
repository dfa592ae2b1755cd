package topic

import (
	"slices"
	"time"

	"github.com/apogee-mq/apogee/messages"
)

// holds are the requests that wait for messages, by queue.
type holds struct{ byQueue map[int32][]*messages.Hold }

func (h *holds) empty() bool { return len(h.byQueue) == 0 }

func (h *holds) add(hold *messages.Hold) {
	if h.byQueue == nil {
		h.byQueue = map[int32][]*messages.Hold{}
	}
	h.byQueue[hold.QueueID] = append(h.byQueue[hold.QueueID], hold)
}

// takeQueues removes the holds that messages in these queues concern.
func (h *holds) takeQueues(queues []int32) []*messages.Hold {
	taken := h.byQueue[messages.AnyQueue]
	delete(h.byQueue, messages.AnyQueue)
	for _, queue := range queues {
		taken = append(taken, h.byQueue[queue]...)
		delete(h.byQueue, queue)
	}
	return taken
}

func (h *holds) takeAll() (taken []*messages.Hold) {
	for _, held := range h.byQueue {
		taken = append(taken, held...)
	}
	h.byQueue = nil
	return taken
}

// takeExpired removes the holds that are abandoned or whose time is up, and returns when that of the next one is.
func (h *holds) takeExpired(now time.Time) (taken []*messages.Hold, next time.Time) {
	for queue, held := range h.byQueue {
		held = slices.DeleteFunc(held, func(hold *messages.Hold) bool {
			if !hold.Until.After(now) || hold.Abandoned() {
				taken = append(taken, hold)
				return true
			}
			if next.IsZero() || hold.Until.Before(next) {
				next = hold.Until
			}
			return false
		})
		if h.byQueue[queue] = held; len(held) == 0 {
			delete(h.byQueue, queue)
		}
	}
	return taken, next
}
