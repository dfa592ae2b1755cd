package pop

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/filter"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// holdFor is how long an empty lobby may outlive its last waiter.
const holdFor = 15 * time.Second

// waiter is a request that has not been answered.
type waiter struct {
	Request
	filter   filter.Filter
	deadline time.Time
	watching bool // from [Service.Await]

	lobby    *lobby
	place    *list.Element
	timer    *time.Timer // from its first look that found nothing
	unwatch  func() bool // likewise, for the end of its asker
	claimed  bool        // a round has it
	answered bool
}

func (w *waiter) finish() (first bool) {
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.unwatch != nil {
		w.unwatch()
	}
	first, w.answered = !w.answered, true
	return first
}

func (w *waiter) Fail(err error) {
	if w.finish() {
		w.Receiver.Fail(err)
	}
}

func (w *waiter) deliver(result Result) {
	if w.finish() {
		w.Receiver.Deliver(result)
	}
}

type lineKey struct{ group, topic string }

// line is a group's waiters on one topic. It has at most one round under way.
type line struct {
	lineKey
	lobbies map[source][]*lobby
	stirred []*lobby
	busy    bool
}

// source is what waiters take from: one queue, any, or a reader's lite topics.
type source struct {
	queueID int32
	reader  string
}

// wish is what makes waiters on a queue alike.
type wish struct {
	ordered, watching      bool
	repeat                 string // the attempt whose batch is wanted again
	filterType, expression string // of watchers only: a pop moves the whole group past what its filter rejects
}

// lobby queues alike waiters: if the first gets nothing, so would the rest. It has one hold and one alarm for all of
// them, so a new message costs the same however many wait.
type lobby struct {
	wish
	source
	core    *core
	line    *line
	waiters list.List
	unseen  []*waiter // who came after the last look that found nothing
	stirred bool
	looking bool
	holding bool
	alarm   *time.Timer
}

type (
	overdue struct{ *waiter }
	nudge   struct {
		*lobby
		byHold bool
	}
)

func (c *core) lobbies(key lineKey, from source) []*lobby {
	if line := c.lines[key]; line != nil {
		return line.lobbies[from]
	}
	return nil
}

func (c *core) eachLobby(visit func(*lobby)) {
	for _, line := range c.lines {
		for _, lobbies := range line.lobbies {
			for _, l := range lobbies {
				visit(l)
			}
		}
	}
}

func (c *core) enter(w *waiter) {
	key, from, wanted := lineKey{w.Group, w.Topic}, source{w.QueueID, w.Reader}, c.wishOf(w)
	if c.lines[key] == nil {
		c.lines[key] = &line{lineKey: key, lobbies: map[source][]*lobby{}}
	}
	line := c.lines[key]
	i := slices.IndexFunc(line.lobbies[from], func(l *lobby) bool { return l.wish == wanted })
	if i < 0 {
		i = len(line.lobbies[from])
		line.lobbies[from] = append(line.lobbies[from], &lobby{wish: wanted, core: c, line: line, source: from})
	}
	l := line.lobbies[from][i]
	if l.waiters.Len() >= MaxWaiting {
		w.Fail(remoting.Errorf(remoting.PollingFull, "the limit of %d waiting pops of group %s on this queue of topic %s is reached", MaxWaiting, w.Group, w.Topic))
		return
	}
	w.lobby, w.place, l.unseen = l, l.waiters.PushBack(w), append(l.unseen, w)
	c.stir(l)
}

func (c *core) wishOf(w *waiter) wish {
	wanted := wish{ordered: w.Ordered, watching: w.watching}
	if w.watching {
		wanted.filterType, wanted.expression = w.FilterType, w.Expression
	}
	if w.AttemptID != "" && w.Reader != "" {
		if len(c.Store.Lites.Attempted(c.liteReader(lineKey{w.Group, w.Topic}, w.Reader), w.AttemptID)) > 0 {
			wanted.repeat = w.AttemptID
		}
	} else if w.AttemptID != "" {
		c.eachCursor(lineKey{w.Group, w.Topic}, w.QueueID, func(cursor state.Cursor) {
			if at := c.Store.Pops.At(cursor); at.AttemptID == w.AttemptID && at.Unacked > 0 {
				wanted.repeat = w.AttemptID
			}
		})
	}
	return wanted
}

func (c *core) eachCursor(key lineKey, queueID int32, visit func(state.Cursor)) {
	if topic := c.Store.Topics.Named(key.topic); topic != nil {
		first, count := span(topic, queueID)
		for i := range count {
			visit(state.Cursor{Group: key.group, TopicID: topic.ID, QueueID: first + i})
		}
	}
}

// span is the queues that a request is for.
func span(topic *state.Topic, queueID int32) (first, count int32) {
	if queueID == messages.AnyQueue {
		return 0, topic.ReadQueues
	}
	return queueID, 1
}

// stir has a lobby looked at in its line's next round.
func (c *core) stir(l *lobby) {
	if l.stirred || l.waiters.Len() == 0 {
		return
	}
	if l.stirred, l.line.stirred = true, append(l.line.stirred, l); len(l.line.stirred) == 1 && !l.line.busy {
		c.stirred = append(c.stirred, l.line)
	}
}

func (c *core) nudged(n nudge) {
	if n.core == c {
		n.holding = n.holding && !n.byHold
		c.stir(n.lobby)
		c.tidy(n.lobby)
	}
}

func (c *core) leave(w *waiter, result Result) {
	w.deliver(result)
	w.lobby.waiters.Remove(w.place)
	c.tidy(w.lobby)
}

// rest follows a look that found nothing for a lobby. end is the sum of its queues' ends as of then.
func (c *core) rest(l *lobby, looked []*waiter, end int64) {
	if c.broker.Topics.Draining() {
		l.dismiss(Result{})
	}
	for _, w := range looked {
		if w.answered {
			continue
		}
		if left := time.Until(w.deadline); left > 0 {
			end := func() { c.Self.Send(overdue{w}) }
			if w.timer = time.AfterFunc(left, end); w.Asker != nil {
				w.unwatch = context.AfterFunc(w.Asker, end)
			}
		} else {
			c.leave(w, Result{})
		}
	}
	if l.waiters.Len() == 0 {
		return
	}
	c.setAlarm(l)
	if !l.holding {
		l.holding = true
		c.broker.Topics.Open(l.line.topic).Hold(&messages.Hold{
			QueueID: l.heldQueue(), Until: time.Now().Add(holdFor),
			Ready:  func() bool { return c.end(l) != end },
			Resume: func() { c.Self.Send(nudge{l, true}) },
		})
	}
}

// end changes with each message that a lobby's queues get.
func (c *core) end(l *lobby) (sum int64) {
	if l.reader != "" {
		return 0
	}
	c.eachCursor(l.line.lineKey, l.queueID, func(cursor state.Cursor) { sum += c.Store.Topics.Queue(cursor.TopicID, cursor.QueueID).Next })
	return sum
}

// setAlarm wakes a lobby when a delivery comes back.
func (c *core) setAlarm(l *lobby) {
	l.stopAlarm()
	if first := c.nextDue(l); first != state.Never {
		l.alarm = time.AfterFunc(max(time.Until(time.UnixMilli(first)), time.Millisecond), func() { c.Self.Send(nudge{l, false}) })
	}
}

func (c *core) nextDue(l *lobby) int64 {
	if l.reader != "" {
		return c.Store.Lites.NextDue(c.liteReader(l.line.lineKey, l.reader))
	}
	first := int64(state.Never)
	c.eachCursor(l.line.lineKey, l.queueID, func(cursor state.Cursor) {
		if l.ordered {
			first = min(first, blockedUntil(orderedBatch(c.Store.Pops, cursor)))
		} else {
			first = min(first, c.Store.Pops.Earliest(cursor))
		}
	})
	return first
}

func (l *lobby) stopAlarm() {
	if l.alarm != nil {
		l.alarm.Stop()
	}
}

func (l *lobby) dismiss(result Result) {
	for l.waiters.Len() > 0 {
		l.waiters.Remove(l.waiters.Front()).(*waiter).deliver(result)
	}
}

// tidy forgets an empty lobby. One with a hold stays, so that holds cannot pile up.
func (c *core) tidy(l *lobby) {
	line := l.line
	if l.waiters.Len() > 0 || l.holding || l.stirred || l.looking {
		return
	}
	l.stopAlarm()
	if line.lobbies[l.source] = slices.DeleteFunc(line.lobbies[l.source], func(other *lobby) bool { return other == l }); len(line.lobbies[l.source]) == 0 {
		delete(line.lobbies, l.source)
	}
	if len(line.lobbies) == 0 && c.lines[line.lineKey] == line {
		delete(c.lines, line.lineKey)
	}
}
