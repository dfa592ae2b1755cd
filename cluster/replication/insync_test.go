package replication

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// script drives the rules as a master does, on a clock of its own. The master is a, and its epoch's first batch ends at 100.
type script struct {
	*InSync
	now       time.Time
	committed int64
}

func newScript(inSync ...string) *script {
	s := &script{now: time.Unix(1e9, 0), InSync: NewInSync(&Followers{}, Assignment{Epoch: 1, Master: "a", InSync: inSync, MinInSync: 2}, 100)}
	s.Wrote(100)
	return s
}

func (s *script) ack(position int64, nodes ...string) {
	for _, node := range nodes {
		s.Acknowledged(node, "", position)
	}
}

func (s *script) commit() int64 {
	s.committed = max(s.committed, min(s.end, s.Safe()))
	return s.committed
}

// pass lets time go by, and returns what the master would then propose.
func (s *script) pass(d time.Duration) []string {
	for until := s.now.Add(d); ; s.now = s.now.Add(50 * time.Millisecond) {
		if s.Review(s.now, s.committed); !s.now.Before(until) {
			return s.Propose(s.now, s.committed)
		}
	}
}

func (s *script) accept(set []string) {
	a := s.Assignment()
	a.Version, a.InSync = a.Version+1, set
	s.Assign(a)
}

func TestStalledFollowerIsAwaitedUntilItsRemovalIsCommitted(t *testing.T) {
	s := newScript("a", "b", "c")
	s.ack(100, "b", "c")
	require.Nil(t, s.pass(10*time.Second), "idle followers are not stalled")
	s.Wrote(200)
	s.ack(200, "b")
	require.Nil(t, s.pass(StallTime-100*time.Millisecond))
	set := s.pass(300 * time.Millisecond)
	require.Equal(t, []string{"a", "b"}, set)
	require.EqualValues(t, 100, s.commit())
	s.accept(set)
	require.EqualValues(t, 200, s.commit())

	require.Nil(t, s.pass(5*time.Second))
	s.Wrote(300)
	s.ack(300, "b")
	require.EqualValues(t, 300, s.commit(), "it is still connected and near, but must not hold writes up again")
	s.ack(300, "c")
	require.Equal(t, []string{"a", "b", "c"}, s.pass(2*StallTime))
}

func TestSetNeverShrinksBelowItsMinimum(t *testing.T) {
	s := newScript("a", "b")
	s.ack(100, "b")
	s.Lost("b")
	require.Nil(t, s.pass(BlockedTime/2))
	require.Empty(t, s.Blocked(s.now))
	require.Nil(t, s.pass(BlockedTime))
	require.Contains(t, s.Blocked(s.now), "minInSyncReplicas=2")
	s.ack(100, "c")
	require.Equal(t, []string{"a", "c"}, s.pass(0))
}

func TestMasterAloneCommitsNothingUntilAJoinerHasItsEpoch(t *testing.T) {
	s := newScript("a")
	s.ack(60, "b")
	require.Nil(t, s.pass(0))
	s.ack(100, "b")
	set := s.pass(0)
	require.Zero(t, s.commit())
	require.Contains(t, s.Blocked(s.now), "only 1")
	s.accept(set)
	require.EqualValues(t, 100, s.commit())
}

func TestJoinerIsAwaitedWhileItsProposalMayStillBeCommitted(t *testing.T) {
	s := newScript("a", "b")
	s.ack(100, "b", "c")
	require.Equal(t, []string{"a", "b", "c"}, s.pass(0))
	s.Lost("c")
	s.Wrote(200)
	s.ack(200, "b")
	set := s.pass(2 * StallTime)
	require.EqualValues(t, 100, s.commit())
	require.Equal(t, []string{"a", "b"}, set, "the same set, to void the proposal that got no answer")
	s.accept(set)
	require.EqualValues(t, 200, s.commit())
}

func TestWhoeverTheControllerCouldElectHasAllThatIsCommitted(t *testing.T) {
	type proposal struct {
		version uint64
		set     []string
	}
	rapid.Check(t, func(t *rapid.T) {
		s := newScript("a", "b")
		controller, has := s.Assignment(), map[string]int64{}
		var underWay []proposal
		node := rapid.SampledFrom([]string{"b", "c", "d"})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(*rapid.T) { s.Wrote(s.end + 100) },
			"acknowledge": func(t *rapid.T) {
				n := node.Draw(t, "node")
				has[n] = max(has[n], s.end-100*rapid.Int64Range(0, 1).Draw(t, "behind"))
				s.ack(has[n], n)
			},
			"disconnect": func(t *rapid.T) { s.Lost(node.Draw(t, "node")) },
			"wait": func(t *rapid.T) {
				if set := s.pass(rapid.SampledFrom([]time.Duration{0, 2 * StallTime}).Draw(t, "time")); set != nil {
					underWay = append(underWay, proposal{s.Assignment().Version, set})
				}
			},
			"deliver any proposal": func(t *rapid.T) {
				if len(underWay) == 0 {
					t.Skip()
				}
				if p := rapid.SampledFrom(underWay).Draw(t, "proposal"); p.version == controller.Version {
					controller.Version, controller.InSync = p.version+1, p.set
				}
			},
			"hear from the controller": func(*rapid.T) { s.Assign(controller) },
			"": func(t *rapid.T) {
				committed := s.commit()
				require.GreaterOrEqual(t, len(controller.InSync), 2)
				require.True(t, slices.Contains(controller.InSync, "a"))
				for _, n := range controller.InSync {
					require.True(t, n == "a" || has[n] >= committed, "%s has %d of %d", n, has[n], committed)
				}
			},
		})
	})
}

func TestCatchingUpIsPacedOnlyWhileTheMasterIsBusyAndAlwaysGains(t *testing.T) {
	const chunk, end = 1 << 20, 1 << 30
	var p Pacer
	now := time.Unix(1e9, 0)
	require.Zero(t, p.Pause(now, chunk, chunk, end))
	require.Equal(t, time.Second/128, p.Pause(now, chunk, 2*chunk, end+chunk/2))
	require.Zero(t, p.Pause(now, chunk, 3*chunk, end+2*chunk), "the log grew by more than was sent")
	require.Zero(t, p.Pause(now, chunk, end, end+2*chunk), "nearly there")
	require.Zero(t, p.Pause(now.Add(time.Second), chunk, 4*chunk, end+2*chunk), "idle again")
}
