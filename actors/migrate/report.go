package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Report says what an import has carried over, and what not.
type Report struct {
	Topics, Groups, Offsets                 int64
	Messages, Timers, Transactions, Unacked int64
	// Unclean means that RocketMQ had not finished its shutdown, so consumers may get its last messages again.
	Unclean bool
	LeftOut []string
}

func (m *migration) report() Report {
	r := m.counts
	r.Unclean, r.LeftOut = m.source.Unclean, slices.Concat(m.source.Unread, m.left.lines())
	return r
}

// mostLeftOut bounds the list, however badly a store is damaged.
const mostLeftOut = 1000

// omission is a kind of thing that is left out. With a noun, it is counted.
type omission struct{ noun, text, name string }

type leftOut struct {
	order    []omission
	counts   map[omission]int
	unlisted int
}

func (l *leftOut) note(format string, args ...any) { l.count("", fmt.Sprintf(format, args...), "") }

func (l *leftOut) count(noun, text, name string) {
	o := omission{noun, text, name}
	if l.counts[o] == 0 {
		if len(l.order) == mostLeftOut {
			l.unlisted++
			return
		}
		if l.counts == nil {
			l.counts = map[omission]int{}
		}
		l.order = append(l.order, o)
	}
	l.counts[o]++
}

func (l *leftOut) lines() (lines []string) {
	for _, o := range l.order {
		line := o.text
		if o.noun != "" {
			line = strings.TrimSpace(english.Plural(l.counts[o], o.noun, "") + " " + o.text + " " + o.name)
		}
		lines = append(lines, line)
	}
	if l.unlisted > 0 {
		lines = append(lines, fmt.Sprintf("%d more, beyond these %d lines", l.unlisted, mostLeftOut))
	}
	return lines
}
