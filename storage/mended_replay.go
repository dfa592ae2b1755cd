package storage

import (
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/index"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	// smallestMessage is an entry whose record holds nothing.
	smallestMessage = 107
	// mendedRunSize is how much of the log one index run covers.
	mendedRunSize = 128 << 20
	// unseenTail is taken to be the most that a log had beyond its newest snapshot: two checkpoints' worth.
	unseenTail = 2 * mendedRunSize
)

// Gone is the offsets of a queue, from First to Last, that hold no message any more.
type Gone struct {
	Topic       string
	QueueID     int32
	First, Last int64
	// Unsure offsets may have expired before, or may never have been given to a message.
	Unsure bool
}

type queueKey struct {
	topicID uint32
	queueID int32
}

// trace is what the intact messages of a queue show.
type trace struct {
	first, next    int64
	lastPosition   int64
	firstAfterLoss bool
	gaps           [][2]int64
}

// mendedReplay brings a snapshot to the end of a damaged log, and traces each queue through all of that log.
type mendedReplay struct {
	snapshot
	mender   *state.Mender
	logStart int64
	from     int64          // the snapshot's position
	sealed   commitlog.Mark // where the last span ends
	traces   map[queueKey]*trace
	kept     keptTrace
	losses   []int64 // positions, ascending
	messages int64
	inDoubt  bool
	repaired bool // the log has the voids of an earlier repair
}

func newMendedReplay(base snapshot, logStart int64) *mendedReplay {
	r := &mendedReplay{
		snapshot: base, mender: state.NewMender(base.state), logStart: logStart,
		from: base.at.Position, sealed: base.at, traces: map[queueKey]*trace{},
	}
	if r.from < logStart {
		r.lose(r.from, min(logStart-r.from, unseenTail))
		r.sealed.Position = logStart
	}
	return r
}

func (r *mendedReplay) lose(position, size int64) {
	r.mender.Lose(position, size/smallestMessage)
	r.inDoubt = true
}

func (r *mendedReplay) noteLoss(position int64) { r.losses = append(r.losses, position) }

func (r *mendedReplay) lostWithin(start, end int64) bool {
	i, _ := slices.BinarySearch(r.losses, start)
	return i < len(r.losses) && r.losses[i] < end
}

func (r *mendedReplay) lostAfter(position int64) bool {
	return len(r.losses) > 0 && r.losses[len(r.losses)-1] >= position
}

// add takes the next batch. The voids of an earlier repair are news only if that was interrupted.
func (r *mendedReplay) add(b *commitlog.Salvaged, voidsAreNews bool) error {
	applies, lost := b.Position >= r.from, b.Lost
	if b.Stored == nil && applies {
		r.mender.Lose(b.Position, 0) // a small entry may have stood where a header does now
	}
	for e := range b.Entries() {
		isNew := len(lost) > 0 && lost[0].Position == e.Position
		r.repaired = r.repaired || e.Kind() == entry.Void && !isNew
		switch {
		case e.Kind() == entry.Message:
			r.trace(e)
		case e.Kind() == entry.Kept:
			r.kept.add(e)
		case e.Kind() == entry.Void && (isNew || voidsAreNews):
			r.noteLoss(e.Position)
		}
		switch {
		case !applies:
		case isNew && lost[0].OneEntry && entry.Entry(lost[0].Bytes).Kind() != entry.Void:
			r.mender.LoseEntry(e.Position, lost[0].Bytes)
			r.inDoubt = true
		case e.Kind() == entry.Void:
			r.lose(e.Position, int64(len(e.Entry))+commitlog.HeaderSize)
		default:
			if err := r.mender.Apply(b.Header, e); err != nil {
				return err
			}
		}
		if isNew {
			lost = lost[1:]
		}
	}
	if b.End().Position-r.sealed.Position >= mendedRunSize {
		r.seal(b.End())
	}
	return nil
}

// seal moves the snapshot to a mark.
func (r *mendedReplay) seal(at commitlog.Mark) {
	if at.Position > r.sealed.Position {
		r.spans = append(r.spans, index.Span{Start: r.sealed.Position, End: at.Position, StartTime: r.sealed.Time, EndTime: at.Time})
	}
	r.at, r.sealed = at, at
}

func (r *mendedReplay) trace(e entry.Stored) {
	message := e.Record()
	key, offset := queueKey{e.TopicID(), message.QueueID()}, message.QueueOffset()
	t := r.traces[key]
	if t == nil {
		t = &trace{first: offset, firstAfterLoss: r.lostAfter(0)}
		r.traces[key] = t
	} else if offset > t.next && r.lostAfter(t.lastPosition) {
		t.gaps = append(t.gaps, [2]int64{t.next, offset})
	}
	t.next, t.lastPosition = offset+1, e.Position
	r.messages++
}

func (r *mendedReplay) finish(survey commitlog.Survey, report *Report) {
	if survey.EndLost {
		r.lose(survey.End.Position, unseenTail)
	}
	if r.inDoubt || r.lostAfter(0) {
		r.state.Timers.DoubtCounts()
		r.state.Gaps.SetEnd(survey.End.Position + commitlog.HeaderSize) // after the empty batch that ends a repair
	}
	r.seal(survey.End)
	r.mender.SkipInLiteTopics()
	topics := r.state.Topics.All()
	slices.SortFunc(topics, func(a, b *state.Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, topic := range topics {
		for queueID := range topic.Queues() {
			report.Gone = append(report.Gone, r.settleQueue(topic, queueID)...)
		}
	}
	report.Messages, report.TablesInDoubt = r.messages, r.inDoubt
	report.GuessedTopics, report.GuessedGroups = r.mender.Guessed()
}

// settleQueue lists what a queue has lost, and moves it past the offsets that it may have lost.
func (r *mendedReplay) settleQueue(topic *state.Topic, queueID int32) (gone []Gone) {
	add := func(from, to int64, unsure bool) {
		if to > from {
			gone = append(gone, Gone{topic.Name, queueID, from, to - 1, unsure})
		}
	}
	for next := int64(0); ; {
		x, ok := r.state.Retention.ExtentFrom(topic.ID, queueID, next, r.logStart)
		if !ok {
			break
		}
		if next = x.Next; r.lostAfter(0) {
			r.kept.missing(x, func(from, to int64) { add(from, to, false) })
		}
	}
	q, t := r.state.Topics.Queue(topic.ID, queueID), r.traces[queueKey{topic.ID, queueID}]
	if t == nil {
		t = &trace{first: q.Next, next: q.Next, firstAfterLoss: q.LastPosition >= r.logStart && r.lostAfter(0)}
	}
	if t.firstAfterLoss {
		add(q.Min, t.first, q.MinPosition < r.logStart)
	}
	for _, gap := range t.gaps {
		add(gap[0], gap[1], false)
	}
	if r.lostAfter(t.lastPosition) {
		add(t.next, q.Next, false)
	}
	add(q.Next, q.Next+r.mender.Skip(topic.ID, queueID), true)
	return gone
}
