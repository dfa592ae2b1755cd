//go:build linux

package main

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"
)

type queue struct {
	topic string
	id    int
}

// message is one that a client tried to send.
type message struct {
	queue
	number   int
	producer int   // if above 0, it sent its messages one after another
	due      int64 // of a timer
	commits  bool  // of a transaction, whose end is sent only if the half message was acknowledged

	acknowledged bool
	offset       int64
}

// stored is what an offset held when it was read.
type stored struct {
	number              int // -1 for a body that nobody sent
	position, storeTime int64
}

// bodyOf gives bodies of many sizes, each byte of which can be checked.
func bodyOf(number int) []byte { return bytes.Repeat(fmt.Append(nil, number, " "), 1+number*31%97) }

func numberOf(body []byte) (number int) {
	if _, err := fmt.Sscan(string(body), &number); err != nil || number < 0 || !bytes.Equal(body, bodyOf(number)) {
		return -1
	}
	return number
}

// history is all that clients did and saw.
type history struct {
	mu         sync.Mutex
	messages   []*message
	offsets    []bool // whether each commit was acknowledged
	seen       map[queue][]stored
	violations []string
}

type counts struct{ messages, timers, commits, rollbacks, offsets, unknown, read int }

func newHistory() *history { return &history{seen: map[queue][]stored{}} }

func (h *history) change(alter func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	alter()
}

func (h *history) add(m *message) int {
	h.change(func() { m.number, h.messages = len(h.messages), append(h.messages, m) })
	return m.number
}

func (h *history) violate(format string, args ...any) {
	h.change(func() { h.violations = append(h.violations, fmt.Sprintf(format, args...)) })
}

func (h *history) noted() (violations []string) {
	h.change(func() { violations = slices.Clone(h.violations) })
	return violations
}

// saw takes what a reader found from an offset on. That reader has reported all the offsets before it.
func (h *history) saw(q queue, offset int64, found []stored) {
	for i, now := range found {
		at, first, due := int(offset)+i, now, int64(0)
		h.change(func() {
			if at == len(h.seen[q]) {
				h.seen[q] = append(h.seen[q], now)
			}
			if first = h.seen[q][at]; now.number >= 0 && now.number < len(h.messages) {
				due = h.messages[now.number].due
			}
		})
		if early := due - time.Now().UnixMilli(); early > 0 {
			h.violate("timer %d was read %d ms early", now.number, early)
		}
		if first != now {
			h.violate("offset %d of %v changed from message %d to %d", at, q, first.number, now.number)
		}
	}
}

// check compares the final contents of the queues with what was promised. The clients must have stopped.
func (h *history) check(final map[queue][]stored) {
	at := make(map[int]int64, len(h.messages))
	for q, all := range final {
		if h.saw(q, 0, all); len(all) < len(h.seen[q]) {
			h.violate("%v has shrunk from %d messages to %d", q, len(h.seen[q]), len(all))
		}
		for offset, s := range all {
			if _, twice := at[s.number]; twice {
				h.violate("message %d is stored twice", s.number)
			}
			at[s.number] = int64(offset)
			if s.number < 0 || s.number >= len(h.messages) || h.messages[s.number].queue != q {
				h.violate("offset %d of %v holds a message that was not sent there", offset, q)
			} else if m := h.messages[s.number]; q.topic == transactionTopic && !m.isOwed() {
				h.violate("transaction %d was delivered and never committed", s.number)
			}
		}
	}
	last := map[int]int64{}
	for _, m := range h.messages {
		offset, present := at[m.number]
		switch before, hasSent := last[m.producer]; {
		case !m.isOwed():
			continue
		case !present:
			h.violate("acknowledged message %d of %v is missing", m.number, m.queue)
			continue
		case m.topic == plainTopic && offset != m.offset:
			h.violate("message %d was acknowledged at offset %d of %v and is at %d", m.number, m.offset, m.queue, offset)
		case m.producer > 0 && hasSent && offset < before:
			h.violate("message %d overtook an earlier one of its producer", m.number)
		}
		last[m.producer] = offset
	}
}

func (m *message) isOwed() bool { return m.acknowledged && (m.topic != transactionTopic || m.commits) }

func (h *history) count() (c counts) {
	for _, m := range h.messages {
		switch {
		case !m.acknowledged:
			c.unknown++
		case m.topic == plainTopic:
			c.messages++
		case m.topic == timerTopic:
			c.timers++
		case m.commits:
			c.commits++
		default:
			c.rollbacks++
		}
	}
	for _, acknowledged := range h.offsets {
		if acknowledged {
			c.offsets++
		}
	}
	for _, all := range h.seen {
		c.read += len(all)
	}
	return c
}
