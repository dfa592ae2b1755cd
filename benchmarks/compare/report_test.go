//go:build linux

package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/benchmarks/load"
)

func TestTableShowsMediansAndNoFigureForAFailedRound(t *testing.T) {
	rows, err := chooseRows([]string{"send", "cpu", "pop"})
	require.NoError(t, err)
	passed := func(rate, cpu float64) sample {
		return sample{Scenario: "send", Status: load.Passed, Phases: []load.Phase{{Rate: rate, ServerCPU: cpu}}}
	}
	shedding := passed(100_000, 20)
	shedding.Refused = map[int32]int64{2: 1500}
	limited := passed(512_345, 2)
	limited.limits = limits{sockets: 2_000_000, disk: 640_000}
	r := newReport(rows,
		samples{rows[0].onApogee(): {limited, passed(300_000, 9), limited}, rows[2].onApogee(): {passed(1, 1), {Status: load.NotServed}}},
		samples{rows[0].onRocketMQ(): {shedding}, rows[2].onRocketMQ(): {passed(30_000, 1)}})

	var table, chart strings.Builder
	r.printMarkdown(&table)
	require.Contains(t, table.String(), "| Apogee | 512,000/s | 100,000/s (1,500 refused) | 5.12x | 5x |")
	require.Contains(t, table.String(), "| 2 µs | 20 µs (1,500 refused) | 10x | 10x |")
	require.Contains(t, table.String(), "| pop with ack | Apogee | not served | 30,000/s |  | 2x, missed |")
	require.Contains(t, table.String(), "| 2,000,000/s | 640,000/s | 80% | 2 µs | 20 µs |")
	require.NoError(t, r.drawChart(&chart))
	require.NoError(t, xml.Unmarshal([]byte(chart.String()), new(any)))
	require.Contains(t, chart.String(), ">5.12x<")
	require.NotContains(t, chart.String(), "pop with ack")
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
