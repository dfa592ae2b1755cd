// Package alerts decides when a trouble has lasted long enough to tell people, and tells them.
package alerts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxSubjects is how many troubles of one name are followed. The rest share the subject [Others].
const (
	MaxSubjects = 100
	Others      = "(others)"
)

// Trouble is something that one check found wrong.
type Trouble struct{ Subject, Message string }

// Event is an alert that has begun to fire, or has resolved.
type Event struct {
	remoting.Alert
	Firing bool
	At     time.Time
}

// Watch follows the troubles of one name from check to check. It needs no clock and no lock.
type Watch struct {
	Name     string
	subjects map[string]*watched
}

type watched struct {
	message     string
	since, seen time.Time
	firing      bool
}

// Check takes what is wrong now. A trouble fires once it has been found at every check for patience,
// and resolves once it has not been found for calm, so one that comes and goes is told once.
func (w *Watch) Check(now time.Time, troubles []Trouble, patience, calm time.Duration) (events []Event) {
	w.note(now, troubles)
	for subject, t := range w.subjects {
		switch found := t.seen.Equal(now); {
		case found && !t.firing && now.Sub(t.since) >= patience:
			t.firing = true
			events = append(events, Event{w.alert(subject), true, now})
		case !found && !t.firing:
			delete(w.subjects, subject)
		case !found && now.Sub(t.seen) >= calm:
			events = append(events, Event{w.alert(subject), false, now})
			delete(w.subjects, subject)
		}
	}
	slices.SortFunc(events, func(a, b Event) int { return cmp.Compare(a.Subject, b.Subject) })
	return events
}

func (w *Watch) note(now time.Time, troubles []Trouble) {
	if w.subjects == nil {
		w.subjects = map[string]*watched{}
	}
	put := func(t Trouble) {
		if w.subjects[t.Subject] == nil {
			w.subjects[t.Subject] = &watched{since: now}
		}
		w.subjects[t.Subject].message, w.subjects[t.Subject].seen = t.Message, now
	}
	var others []Trouble
	for _, t := range troubles {
		if w.subjects[t.Subject] != nil || len(w.subjects) < MaxSubjects {
			put(t)
		} else {
			others = append(others, t)
		}
	}
	if len(others) > 0 {
		put(Trouble{Others, fmt.Sprintf("%d more, such as: %s", len(others), others[0].Message)})
	}
}

func (w *Watch) alert(subject string) remoting.Alert {
	t := w.subjects[subject]
	return remoting.Alert{Name: w.Name, Subject: subject, Message: t.message, Since: t.since.UnixMilli()}
}

// Firing lists the alerts that have fired and not resolved, in no order.
func (w *Watch) Firing() (firing []remoting.Alert) {
	for subject, t := range w.subjects {
		if t.firing {
			firing = append(firing, w.alert(subject))
		}
	}
	return firing
}
