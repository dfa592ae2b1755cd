//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

type options struct {
	seed     uint64
	duration time.Duration
	faults   []string
	broken   bool
	dir      string
	progress func(line string)
}

// outcome is what a run saw.
type outcome struct {
	counts     counts
	faults     map[string]int
	failovers  map[string][]time.Duration // from the fault until a master from the routes acknowledged a send
	cutsKilled int                        // replicas that died while they dropped a tail
	unsynced   int                        // writes that power cuts damaged
	violations []string
}

func run(ctx context.Context, o options) (result outcome, err error) {
	faults, err := chooseFaults(o.faults)
	if err != nil {
		return result, err
	}
	binary, err := os.Executable()
	if o.broken {
		binary, err = buildBroken(ctx, o.dir)
	}
	if err != nil {
		return result, err
	}
	random := rand.New(rand.NewPCG(o.seed, 0))
	c, err := startCluster(ctx, binary, o.dir)
	if err != nil {
		return result, err
	}
	defer c.close()
	w, err := startWorkload(ctx, c)
	if err != nil {
		return result, err
	}
	defer w.stop()

	result.faults, result.failovers = map[string]int{}, map[string][]time.Duration{}
	for i, began := 0, time.Now(); i < len(faults) || time.Since(began) < o.duration; i++ {
		if i%len(faults) == 0 {
			random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		f, start := faults[i%len(faults)], time.Now()
		s := &scene{ctx: ctx, cluster: c, workload: w, random: random, fault: f.name, outcome: &result}
		if err := s.play(f); err != nil {
			result.violations = w.history.noted()
			return result, fmt.Errorf("%s: %w", f.name, err)
		}
		result.faults[f.name]++
		o.progress(fmt.Sprintf("%s: over after %.1f s, in epoch %d", f.name, time.Since(start).Seconds(), s.before.epoch))
	}
	w.stop()
	err = audit(ctx, c, w.history)
	result.counts, result.violations = w.history.count(), w.history.noted()
	return result, err
}

func (o outcome) err() error {
	const shown = 10
	if len(o.violations) == 0 {
		return nil
	}
	return errors.New(fmt.Sprint(len(o.violations), " violations, among them:\n  ", strings.Join(o.violations[:min(len(o.violations), shown)], "\n  ")))
}

func (o outcome) print(out io.Writer) {
	fmt.Fprintln(out, "\n| Fault | Times | New writable master, median | Slowest |\n|---|--:|--:|--:|")
	for _, name := range slices.Sorted(maps.Keys(o.faults)) {
		median, slowest := "", ""
		if times := slices.Sorted(slices.Values(o.failovers[name])); len(times) > 0 {
			median, slowest = fmt.Sprintf("%.2f s", times[len(times)/2].Seconds()), fmt.Sprintf("%.2f s", times[len(times)-1].Seconds())
		}
		fmt.Fprintf(out, "| %s | %d | %s | %s |\n", name, o.faults[name], median, slowest)
	}
	c := o.counts
	fmt.Fprintf(out, "\nAcknowledged: %d messages, %d timers, %d commits, %d rollbacks, %d offsets. Outcome unknown: %d. Read meanwhile: %d.\n",
		c.messages, c.timers, c.commits, c.rollbacks, c.offsets, c.unknown, c.read)
	fmt.Fprintf(out, "Power cuts damaged %d unsynced writes; %d replicas died while truncating. Violations: %d.\n", o.unsynced, o.cutsKilled, len(o.violations))
}
