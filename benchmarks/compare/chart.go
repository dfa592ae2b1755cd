//go:build linux

package main

import (
	_ "embed"
	"html/template"
	"io"
	"math"
)

//go:embed chart.svg.tmpl
var chartTemplate string

// drawChart gives each row that has a goal a bar, on a logarithmic scale that starts from RocketMQ's figure.
func (r *report) drawChart(w io.Writer) error {
	const top, rowHeight, equalAt, perDecade, largest = 64, 22, 440, 180, 100
	x := func(ratio float64) int { return equalAt + int(perDecade*math.Log10(min(max(ratio, 0.8), largest))) }
	type bar struct {
		Title, Syncs, Ratio string
		Y, X, Width, GoalX  int
		Met                 bool
	}
	chart := struct {
		Version      string
		Cores, Floor int
		Ticks        map[float64]int
		Bars         []bar
	}{Version: rocketMQVersion, Cores: r.Cores, Floor: top, Ticks: map[float64]int{}}
	for _, tick := range []float64{1, 2, 5, 10, 20, 50, largest} {
		chart.Ticks[tick] = x(tick)
	}
	for _, c := range r.Rows {
		if c.Advantage > 0 && c.Goal > 0 {
			left, right := min(x(1), x(c.Advantage)), max(x(1), x(c.Advantage))
			chart.Bars = append(chart.Bars, bar{c.Title, c.Syncs, withUnit(c.Advantage, "x"), chart.Floor, left, right - left, x(c.Goal), c.Met})
			chart.Floor += rowHeight
		}
	}
	return template.Must(template.New("").Parse(chartTemplate)).Execute(w, chart)
}
