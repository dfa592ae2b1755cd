//go:build linux

package main

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if isNode() {
		os.Exit(runNode())
	}
	os.Exit(m.Run())
}

func runFaults(t *testing.T, broken bool, faults ...string) (outcome, error) {
	t.Parallel()
	o := options{seed: 1, faults: faults, broken: broken, dir: t.TempDir(), progress: func(line string) { t.Log(line) }}
	t.Cleanup(func() {
		for _, name := range []string{"node1", "node2", "node3"} {
			if log, err := os.ReadFile(o.dir + "/" + name + ".log"); err == nil && t.Failed() {
				t.Logf("the end of %s's log:\n%s", name, log[max(0, len(log)-6000):])
			}
		}
	})
	return run(t.Context(), o)
}

func requireNothingLost(t *testing.T, faults ...string) {
	result, err := runFaults(t, false, faults...)
	require.NoError(t, err)
	require.NoError(t, result.err())
	c := result.counts
	require.Positive(t, min(c.messages, c.timers, c.commits, c.rollbacks, c.offsets, c.read), "some of the load did not run: %+v", c)
}

func TestKillsLoseNothing(t *testing.T) {
	requireNothingLost(t, "kill-leader-master", "kill-follower", "kill-majority", "kill-all", "wipe-master")
}

func TestPausesAndPartitionsLoseNothing(t *testing.T) {
	requireNothingLost(t, "pause-master", "kill-truncating", "stale-follower", "stop-master")
}

func TestRunFailsWithoutTheInSyncRule(t *testing.T) {
	result, _ := runFaults(t, true, "isolate-master") // such a cluster may also fail to become whole
	require.Contains(t, strings.Join(result.violations, "\n"), "is missing")
}

func TestCheckFindsEachKindOfViolation(t *testing.T) {
	plain, timers, transactions := queue{plainTopic, 0}, queue{timerTopic, 0}, queue{transactionTopic, 0}
	for want, spoil := range map[string]func(*history, map[queue][]stored){
		"":                func(*history, map[queue][]stored) {},
		"is missing":      func(_ *history, final map[queue][]stored) { final[timers] = nil },
		"stored twice":    func(_ *history, final map[queue][]stored) { final[plain] = append(final[plain], final[plain][0]) },
		"not sent there":  func(_ *history, final map[queue][]stored) { final[plain] = append(final[plain], stored{number: -1}) },
		"never committed": func(_ *history, final map[queue][]stored) { final[transactions] = []stored{{number: 3}} },
		"early":           func(h *history, _ map[queue][]stored) { h.messages[2].due = math.MaxInt64 },
		"and is at":       func(h *history, _ map[queue][]stored) { h.messages[1].offset++ },
		"changed from":    func(h *history, _ map[queue][]stored) { h.saw(plain, 0, []stored{{number: 1}}) },
		"has shrunk":      func(h *history, _ map[queue][]stored) { h.saw(transactions, 0, []stored{{number: 3}}) },
		"overtook": func(h *history, final map[queue][]stored) {
			h.messages[0].offset, h.messages[1].offset, final[plain] = 1, 0, []stored{{number: 1}, {number: 0}}
		},
	} {
		h := newHistory()
		h.add(&message{queue: plain, producer: 1, acknowledged: true})
		h.add(&message{queue: plain, producer: 1, acknowledged: true, offset: 1})
		h.add(&message{queue: timers, due: 50, acknowledged: true})
		h.add(&message{queue: transactions, acknowledged: true})
		final := map[queue][]stored{plain: {{number: 0}, {number: 1}}, timers: {{number: 2, storeTime: 50}}, transactions: nil}
		spoil(h, final)
		h.check(final)
		require.Equal(t, want != "", len(h.violations) > 0, "%q: %v", want, h.violations)
		require.Contains(t, strings.Join(h.violations, "\n"), want)
	}
}
