package alerts

import "time"

// Growth tells how much some counters, which began at zero, have grown lately.
type Growth struct{ counters map[string]*history }

type history struct {
	before int64     // the total when the window began
	steps  []reading // since then
}

type reading struct {
	at    time.Time
	total int64
}

// Within takes every counter's total, and returns the growth of those that grew within the window.
func (g *Growth) Within(window time.Duration, now time.Time, totals map[string]int64) map[string]int64 {
	const stepsKept = 20
	counters, grown := make(map[string]*history, len(totals)), map[string]int64{}
	for name, total := range totals {
		h := g.counters[name]
		if h == nil || total < h.latest() { // deleted and made again
			h = &history{}
		}
		counters[name] = h
		if last := len(h.steps) - 1; last >= 0 && now.Sub(h.steps[last].at) < window/stepsKept {
			h.steps[last].total = total
		} else if total > h.latest() {
			h.steps = append(h.steps, reading{now, total})
		}
		for len(h.steps) > 0 && now.Sub(h.steps[0].at) >= window {
			h.before, h.steps = h.steps[0].total, h.steps[1:]
		}
		if total > h.before {
			grown[name] = total - h.before
		}
	}
	g.counters = counters
	return grown
}

func (h *history) latest() int64 {
	if len(h.steps) == 0 {
		return h.before
	}
	return h.steps[len(h.steps)-1].total
}
