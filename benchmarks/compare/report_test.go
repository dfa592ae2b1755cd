//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

func TestTableShowsMediansAndNoFigureForAFailedRound(t *testing.T) {
	rows, err := chooseRows([]string{"send-async", "cpu", "pop"})
	require.NoError(t, err)
	passed := func(rate, cpu float64) sample {
		return sample{Result: load.Result{Status: load.Passed, Phases: []load.Phase{{Rate: rate, ServerCPU: cpu}}}}
	}
	shedding := passed(100_000, 20)
	shedding.Refused = map[int32]int64{2: 1500}
	send, pop := rows[0].work, rows[2].work
	r := newReport(rows,
		samples{send: {passed(900_000, 1), passed(300_000, 9), passed(512_345, 2)}, pop: {passed(1, 1), {Result: load.Result{Status: load.NotServed}}}},
		map[flushMode]samples{asyncFlush: {send: {shedding}, pop: {passed(30_000, 1)}}}, disk{})

	var table strings.Builder
	r.printMarkdown(&table)
	require.Contains(t, table.String(), "| 512,000/s | 100,000/s (1,500 refused) | async | 5.12x |")
	require.Contains(t, table.String(), "| 2 µs | 20 µs (1,500 refused) | async | 10x |")
	require.Contains(t, table.String(), "| pop with ack | not served | 30,000/s | async |  |")
	require.ErrorContains(t, r.failures(), "pop on Apogee: not served")
}

func TestEveryRowNamesAScenario(t *testing.T) {
	for _, r := range allRows() {
		_, found := load.Find(r.work.scenario)
		require.Equal(t, r.work != work{}, found, r.name)
	}
	_, err := chooseRows([]string{"sned"})
	require.ErrorContains(t, err, `no row "sned"`)
}
