package controller

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/apogee-mq/apogee/cluster/replication"
)

// world is one group before a leader, without Raft.
type world struct {
	group    Group
	roster   roster
	replicas map[string]*Report
	down     map[string]bool
	obstacle error
}

func newWorld(nodes ...string) *world {
	w := &world{group: Group{Name: "g"}, replicas: map[string]*Report{}, down: map[string]bool{}}
	for _, node := range nodes {
		w.replicas[node] = &Report{Node: node, Group: "g", Boot: 1, MinInSync: 2, Blank: true, Suspect: true}
	}
	return w
}

// running is a group whose master is a, with all three in sync.
func running(t require.TestingT) *world {
	w := newWorld("a", "b", "c")
	w.pass(time.Second)
	require.Equal(t, "a", w.group.Master)
	w.propose(t, "a", "b", "c")
	w.pass(ReportInterval)
	return w
}

func (w *world) pass(d time.Duration) {
	for ; d > 0; d -= ReportInterval {
		w.roster.advance(ReportInterval)
		for node, r := range w.replicas {
			if !w.down[node] {
				r.Epoch, r.Serving = w.group.Epoch, node == w.group.Master && r.Problem == ""
				r.Suspect = r.Suspect && (node != w.group.Master || !w.group.MayLead(*r))
				w.roster.hear(*r)
			}
		}
		w.group, _ = w.group.withMembers(w.roster.of(w.group))
		w.group, _, w.obstacle = w.group.review(w.roster.of(w.group))
	}
}

func (w *world) propose(t require.TestingT, inSync ...string) {
	var current bool
	var err error
	w.group, current, err = w.group.withInSync(w.group.Epoch, w.group.Version, inSync)
	require.NoError(t, err)
	require.True(t, current)
	for _, node := range inSync {
		w.replicas[node].Suspect, w.replicas[node].Blank = false, false
	}
}

func (w *world) wipe(node string) {
	r := w.replicas[node]
	r.Boot, r.Status = r.Boot+1, replication.Status{Blank: true, Suspect: true}
}

func TestFirstMasterIsTheOneThatBringsTheLongestLog(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.replicas["b"].Status = replication.Status{LogID: 7, LogEpoch: 3, End: 900}
	w.replicas["c"].Status = replication.Status{LogID: 7, LogEpoch: 4, End: 500}
	w.pass(time.Second)
	require.Equal(t, replication.Assignment{Epoch: 5, Version: 1, Master: "c", InSync: []string{"c"}, MinInSync: 2}, w.group.Assignment)
}

func TestNewGroupWaitsAndSaysWhy(t *testing.T) {
	w := newWorld("a")
	w.pass(time.Minute)
	require.ErrorContains(t, w.obstacle, "1 of the 2 replicas")

	w = newWorld("a", "b")
	w.replicas["a"].Status, w.replicas["b"].Status = replication.Status{LogID: 1}, replication.Status{LogID: 2}
	w.pass(time.Minute)
	require.ErrorContains(t, w.obstacle, "different logs")
	require.Empty(t, w.group.Master)
}

func TestSilentMasterIsReplacedByTheLongestLog(t *testing.T) {
	w := running(t)
	w.replicas["c"].End, w.down["a"] = 10, true
	w.pass(DeadAfter - ReportInterval)
	require.Equal(t, "a", w.group.Master)
	w.pass(ReportInterval)
	require.Equal(t, replication.Assignment{Epoch: 2, Version: 1, Master: "c", InSync: []string{"b", "c"}, MinInSync: 2}, w.group.Assignment)
}

func TestControllersOwnStallIsNobodysSilence(t *testing.T) {
	w := running(t)
	w.roster.advance(Step(time.Minute))
	_, reason, err := w.group.review(w.roster.of(w.group))
	require.NoError(t, err)
	require.Empty(t, reason)
}

func TestOnlyAHolderOfEveryByteIsElected(t *testing.T) {
	w := running(t)
	w.propose(t, "a", "b")
	w.replicas["c"].End, w.down["a"] = 1000, true
	w.wipe("b")
	w.pass(time.Minute)
	require.ErrorContains(t, w.obstacle, "it needs one of a, b")
	require.Equal(t, uint32(1), w.group.Epoch)

	w.down["a"] = false
	w.replicas["a"].Boot++
	w.pass(ReportInterval)
	require.Equal(t, replication.Assignment{Epoch: 2, Version: 1, Master: "a", InSync: []string{"a"}, MinInSync: 2}, w.group.Assignment)
}

func TestMasterThatReturnsWipedDoesNotLead(t *testing.T) {
	w := running(t)
	w.wipe("a")
	require.False(t, w.group.MayLead(*w.replicas["a"]))
	w.pass(ReportInterval)
	require.Equal(t, []string{"b", "c"}, w.group.InSync)
}

func TestDroppedMasterStaysEligibleUntilTheSetCommitsWithoutIt(t *testing.T) {
	w := running(t)
	w.propose(t, "a", "b")
	w.down["a"] = true
	w.pass(DeadAfter)
	require.Equal(t, []string{"b"}, w.group.InSync)

	w.down["a"], w.down["b"] = false, true
	w.pass(DeadAfter)
	require.Equal(t, "a", w.group.Master)
	w.propose(t, "a", "c")
	require.Empty(t, w.group.Reserve)
}

func TestMasterThatNeverServesGivesWay(t *testing.T) {
	w := running(t)
	w.replicas["a"].Problem = "the disk fails"
	w.pass(stuckAfter + time.Second)
	require.Equal(t, "b", w.group.Master)
}

func TestMasterWhoseDiskHangsGivesWay(t *testing.T) {
	w := running(t)
	w.pass(time.Minute)
	w.replicas["a"].Followers = []replication.Progress{{Node: "b", End: 100}}
	w.pass(stuckAfter - time.Second)
	require.Equal(t, "a", w.group.Master)
	w.pass(2 * time.Second)
	require.Equal(t, "b", w.group.Master)
}

func TestProposalsThatAreStaleOrUnsafeChangeNothing(t *testing.T) {
	g := running(t).group
	for _, stale := range [][2]int{{0, 2}, {1, 1}, {2, 2}} {
		_, current, err := g.withInSync(uint32(stale[0]), uint64(stale[1]), []string{"a", "b"})
		require.NoError(t, err)
		require.False(t, current)
	}
	for cause, inSync := range map[string][]string{"hold the master": {"b", "c"}, "minInSyncReplicas=2": {"a", "a"}} {
		_, _, err := g.withInSync(g.Epoch, g.Version, inSync)
		require.ErrorContains(t, err, cause)
	}
}

func TestTransferGoesOnlyToARunningFollowerInSync(t *testing.T) {
	w := running(t)
	g, err := w.group.transfer("c", w.roster.of(w.group))
	require.NoError(t, err)
	require.Equal(t, replication.Assignment{Epoch: 2, Version: 1, Master: "c", InSync: []string{"a", "b", "c"}, MinInSync: 2}, g.Assignment)

	w.propose(t, "a", "b")
	_, err = w.group.transfer("c", w.roster.of(w.group))
	require.ErrorContains(t, err, "not a running follower in the in-sync set")
	w.replicas["b"].Leaving = true
	w.pass(ReportInterval)
	_, err = w.group.transfer("", w.roster.of(w.group))
	require.ErrorContains(t, err, "no follower")
}

func TestStoppingFollowerLeavesTheSetIfThatCanSpareIt(t *testing.T) {
	w := running(t)
	w.replicas["c"].Leaving = true
	w.pass(ReportInterval)
	w.replicas["b"].Leaving = true
	w.pass(ReportInterval)
	require.Equal(t, replication.Assignment{Epoch: 1, Version: 3, Master: "a", InSync: []string{"a", "b"}, MinInSync: 2}, w.group.Assignment)
}

// The model's log is a count of writes. A master commits when its set is large enough and all of it is up.
func TestWhoeverMayLeadHoldsEveryAcknowledgedWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, nodes := running(t), []string{"a", "b", "c"}
		var acknowledged int64
		node := rapid.SampledFrom(nodes)
		leads := func() bool { return !w.down[w.group.Master] && w.group.MayLead(*w.replicas[w.group.Master]) }
		t.Repeat(map[string]func(*rapid.T){
			"pass": func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 20).Draw(t, "ticks")) * ReportInterval) },
			"stop": func(t *rapid.T) { w.down[node.Draw(t, "node")] = true },
			"wipe": func(t *rapid.T) { w.wipe(node.Draw(t, "node")) },
			"start": func(t *rapid.T) {
				n := node.Draw(t, "node")
				w.down[n] = false
				w.replicas[n].Boot += rapid.Uint64Range(0, 1).Draw(t, "restarted")
			},
			"write": func(t *rapid.T) {
				up := slices.DeleteFunc(slices.Clone(nodes), func(n string) bool { return w.down[n] })
				if leads() && len(up) >= w.group.MinInSync {
					w.propose(t, up...)
					acknowledged++
					for _, n := range up {
						w.replicas[n].End = acknowledged
					}
				}
			},
			"": func(t *rapid.T) {
				if leads() {
					require.Equal(t, acknowledged, w.replicas[w.group.Master].End)
				}
			},
		})
	})
}
