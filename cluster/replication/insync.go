package replication

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// The times and distance that the in-sync set goes by.
const (
	// StallTime is how long a follower may take over a batch, or be away, before the master proposes to remove it.
	StallTime = time.Second
	// BlockedTime is how long a master waits for a follower that it cannot remove, before it refuses writes.
	BlockedTime = 3 * time.Second
	// joinDistance is how close a follower must come for the master to start waiting for it.
	joinDistance = 1 << 20
)

// InSync keeps the rule of a master under a controller: a position is committed once every replica has it that the
// controller could elect. That is the committed set, and whoever is in a proposal that may yet be committed.
type InSync struct {
	*Followers
	assignment Assignment
	epochEnd   int64    // of the epoch's first batch
	proposed   []string // at this version, beyond the set
	joining    []string // waited for so that they can catch up, but not proposed yet
}

// NewInSync starts an epoch whose first batch ends at a position.
func NewInSync(followers *Followers, a Assignment, epochEnd int64) *InSync {
	return &InSync{Followers: followers, assignment: a, epochEnd: epochEnd}
}

// Assignment is the latest known.
func (s *InSync) Assignment() Assignment { return s.assignment }

// Assign notes what the controller has committed. That settles every proposal made before it.
func (s *InSync) Assign(a Assignment) {
	if a.Epoch == s.assignment.Epoch && a.Version > s.assignment.Version {
		s.assignment, s.proposed = a, nil
	}
}

// Safe is the position up to which the followers allow the master to commit.
func (s *InSync) Safe() int64 {
	if len(s.assignment.InSync) < s.assignment.MinInSync {
		return 0
	}
	safe := int64(math.MaxInt64)
	for _, awaited := range [...][]string{s.assignment.InSync, s.proposed, s.joining} {
		for _, node := range awaited {
			if node != s.assignment.Master {
				safe = min(safe, s.named(node).end)
			}
		}
	}
	return safe
}

// Review brings the followers' clocks up to date. Call it several times in a [StallTime].
func (s *InSync) Review(now time.Time, committed int64) {
	for _, node := range s.members() {
		s.named(node)
	}
	s.joining = s.joining[:0]
	short := len(s.steady(s.assignment.InSync, now)) < s.assignment.MinInSync
	for node, f := range s.byName {
		if f.owedSince.IsZero() || f.connected && f.end >= f.owed {
			f.owed, f.owedSince = s.end, now
		}
		if f.stalled(now) {
			f.stalledAt = now
		}
		// One that has just stalled would likely do so again, and hold up every write, unless they wait for it anyway.
		rested := now.Sub(f.stalledAt) > StallTime || short && !f.stalled(now)
		if f.connected && rested && f.end >= committed-joinDistance && !slices.Contains(s.assignment.InSync, node) {
			s.joining = append(s.joining, node)
		}
	}
}

func (f *follower) stalled(now time.Time) bool {
	return !f.owedSince.IsZero() && now.Sub(f.owedSince) > StallTime
}

// members are the followers that the controller may hold to be in sync.
func (s *InSync) members() []string {
	return slices.DeleteFunc(slices.Concat(s.assignment.InSync, s.proposed), func(node string) bool { return node == s.assignment.Master })
}

func (s *InSync) steady(nodes []string, now time.Time) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return node != s.assignment.Master && s.named(node).stalled(now)
	})
}

// Propose returns the set that the controller should have, or nil if it has it. The master is bound by it from now on.
func (s *InSync) Propose(now time.Time, committed int64) []string {
	current := s.assignment.InSync
	set := s.steady(current, now)
	for _, node := range s.joining {
		// Earlier epochs may have committed more than this master knows of, but nothing beyond its own first batch.
		if s.named(node).end >= max(committed, s.epochEnd) && !slices.Contains(set, node) {
			set = append(set, node)
			if !slices.Contains(s.proposed, node) {
				s.proposed = append(s.proposed, node)
			}
		}
	}
	for _, node := range current {
		if len(set) < s.assignment.MinInSync && !slices.Contains(set, node) {
			set = append(set, node)
		}
	}
	slices.Sort(set)
	if len(s.proposed) == 0 && slices.Equal(set, slices.Sorted(slices.Values(current))) {
		return nil
	}
	return set
}

// Blocked says why nothing can be committed for now, or is empty.
func (s *InSync) Blocked(now time.Time) string {
	a := s.assignment
	if len(a.InSync) < a.MinInSync {
		return fmt.Sprintf("only %d of the group's replicas are in sync, and minInSyncReplicas is %d", len(a.InSync), a.MinInSync)
	}
	for _, node := range s.members() {
		if f := s.named(node); f.owedSince.IsZero() || now.Sub(f.owedSince) <= BlockedTime {
			continue
		}
		if len(s.steady(a.InSync, now)) < a.MinInSync {
			return fmt.Sprintf("replica %s does not answer, and without it fewer than minInSyncReplicas=%d are in sync", node, a.MinInSync)
		}
		return fmt.Sprintf("replica %s does not answer, and the controller has not removed it from the in-sync set", node)
	}
	return ""
}
