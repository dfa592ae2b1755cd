package replication

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/storage/state"
)

// logOf takes pairs of an epoch and its start.
func logOf(end int64, epochs ...int64) Log {
	l := Log{ID: 1, End: end, History: []state.Epoch{{}}}
	for i := 0; i < len(epochs); i += 2 {
		l.History = append(l.History, state.Epoch{Number: uint32(epochs[i]), Start: epochs[i+1]})
	}
	return l
}

func TestMeetingBringsAFollowerToAPrefixOfTheMastersLog(t *testing.T) {
	master := logOf(900, 1, 0, 3, 500, 5, 700)
	for name, c := range map[string]struct {
		follower    Log
		masterStart int64
		step        Step
		from        int64
	}{
		"new":                            {follower: logOf(0), step: Stream},
		"behind":                         {follower: logOf(600, 1, 0, 3, 500), step: Stream, from: 600},
		"level":                          {follower: master, step: Stream, from: 900},
		"with more of an old epoch":      {follower: logOf(550, 1, 0), step: Cut, from: 500},
		"with an epoch that none copied": {follower: logOf(450, 1, 0, 2, 400), step: Cut, from: 400},
		"with a later one of those":      {follower: logOf(800, 1, 0, 4, 600), step: Cut, from: 500},
		"with the same number elsewhere": {follower: logOf(800, 1, 0, 3, 520), step: Cut, from: 500},
		"outrun":                         {follower: logOf(100, 1, 0), masterStart: 200, step: Empty, from: 100},
		"just not outrun":                {follower: logOf(200, 1, 0), masterStart: 200, step: Stream, from: 200},
		"new, after expiry":              {follower: logOf(0), masterStart: 200, step: Install, from: 200},
		"blank, of another log":          {follower: Log{ID: 2, End: 57, Blank: true}, step: Empty},
		"of another log":                 {follower: Log{ID: 2, End: 57}, step: Refuse},
		"with no history":                {follower: Log{ID: 1, End: 57}, step: Refuse},
	} {
		m := master
		m.Start = c.masterStart
		w := Meet(Hello{Node: "a", Log: m}, Hello{Node: "b", Log: c.follower})
		require.Equal(t, []any{c.step, c.from}, []any{w.Step, w.From}, name)
	}
}

func TestMeetingRefusesAnotherGroupOrEpoch(t *testing.T) {
	for cause, follower := range map[string]Hello{
		`serves "g", not "h"`: {Group: "h", Node: "b", Epoch: 2},
		"in epoch 2, not 3":   {Group: "g", Node: "b", Epoch: 3},
		"fixed role":          {Group: "g", Node: "b"},
		"itself named":        {Group: "g", Node: "a", Epoch: 2},
	} {
		follower.Log = logOf(0)
		require.Contains(t, Meet(Hello{Group: "g", Node: "a", Epoch: 2, Log: logOf(0)}, follower).Cause, cause)
	}
}
