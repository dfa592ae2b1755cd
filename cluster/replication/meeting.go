package replication

import (
	"fmt"
	"slices"

	"github.com/apogee-mq/apogee/storage/state"
)

// Log describes one replica's log.
type Log struct {
	ID      uint64        `json:"id,string"`
	Start   int64         `json:"start"`
	End     int64         `json:"end"`
	History []state.Epoch `json:"history"` // oldest first; the oldest may be left out
	Blank   bool          `json:"blank"`
	// GapsEnd is [state.Gaps.End]. Only a snapshot gets a follower past what lies before it.
	GapsEnd int64 `json:"gapsEnd,omitempty"`
	// Repaired is set if this very store was repaired, so that it need not end where a batch of the master's does.
	Repaired bool `json:"repaired,omitempty"`
}

// Hello is how a replica presents itself.
type Hello struct {
	Group string `json:"group"`
	Node  string `json:"node"`
	Epoch uint32 `json:"epoch"` // of its assignment, or 0 under fixed roles
	Log   Log    `json:"log"`
}

// Step is what a follower must do next. After any but Stream it hangs up, and then dials again.
type Step string

// The steps.
const (
	Refuse  Step = "refuse"  // nothing, for Cause
	Empty   Step = "empty"   // start over, as an empty replica of LogID
	Cut     Step = "cut"     // drop what follows From
	Install Step = "install" // take the snapshot that stands at End, and the log from From up to there
	Stream  Step = "stream"  // take the log from From, which is where its own ends
)

// Welcome is a master's answer to a [Hello].
type Welcome struct {
	Step  Step   `json:"step"`
	Cause string `json:"cause,omitempty"`
	LogID uint64 `json:"logId,string"`
	From  int64  `json:"from"`
	End   int64  `json:"end"`
	// Checksum is that of the batch which ends at From, unless the master's log starts later.
	Checksum *uint32 `json:"checksum,omitempty"`
}

// Refusal is a welcome that refuses.
func Refusal(format string, args ...any) Welcome {
	return Welcome{Step: Refuse, Cause: fmt.Sprintf(format, args...)}
}

// StartAfresh ends every refusal that only the operator can lift.
const StartAfresh = "nothing was changed; to make this broker a copy of the master, stop it and move its store away"

// Meet decides how a follower comes to hold a prefix of the master's log. It leaves Checksum to the caller.
func Meet(master, follower Hello) Welcome {
	m, f := master.Log, follower.Log
	w := Welcome{LogID: m.ID, End: m.End}
	switch {
	case follower.Group != master.Group:
		return Refusal("the master serves %.200q, not %.200q", master.Group, follower.Group)
	case (follower.Epoch == 0) != (master.Epoch == 0):
		return Refusal("one of the two has a fixed role, and the other is under automatic failover")
	case follower.Epoch != master.Epoch:
		return Refusal("the master is in epoch %d, not %d", master.Epoch, follower.Epoch)
	case follower.Node == master.Node:
		return Refusal("the master is itself named %.200q", master.Node)
	case f.ID != m.ID && !f.Blank:
		return Refusal("this store holds log %016x, and the master's holds a different one, %016x; %s", f.ID, m.ID, StartAfresh)
	case f.ID != m.ID:
		w.Step = Empty
		return w
	}
	var related bool
	w.From, related = agreed(m, f)
	switch {
	case !related:
		return Refusal("this store's log has no epoch in common with the master's; %s", StartAfresh)
	case !f.Blank && m.Start <= w.From && w.From < m.GapsEnd:
		return Refusal("a repair has taken entries out of the master's log, which this store may still hold; %s", StartAfresh)
	case w.From < f.End:
		w.Step = Cut
	case f.End >= max(m.Start, m.GapsEnd):
		w.Step = Stream
	case f.End > 0:
		w.Step = Empty
	default:
		w.Step, w.From = Install, m.Start
	}
	return w
}

// agreed is the position up to which two replicas of a log hold the same bytes. One master wrote each epoch, once,
// so they agree until one of them leaves the last epoch that both have.
func agreed(a, b Log) (position int64, related bool) {
	for i, epoch := range slices.Backward(b.History) {
		if j := slices.Index(a.History, epoch); j >= 0 {
			return min(a.endOf(j), b.endOf(i)), true
		}
	}
	return 0, false
}

func (l Log) endOf(epoch int) int64 {
	if epoch+1 < len(l.History) {
		return l.History[epoch+1].Start
	}
	return l.End
}
