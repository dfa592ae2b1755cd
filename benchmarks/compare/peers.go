//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
)

// peer is a broker of another protocol, which its own load tool drives.
type peer interface {
	fmt.Stringer
	fetch(context.Context) error
	// start returns the process, if it began, even with an error.
	start(ctx context.Context, dir string, how setup) (*launch.Process, error)
	// rate is in messages a second, or 0 if its tool has nothing like the work.
	rate(ctx context.Context, dir string, t trial) (float64, error)
}

func (o *options) allPeers() []peer { return []peer{nats{o}, &kafka{options: o}} }

// peerSetups are the two durabilities, in the order of the table's columns.
var peerSetups = []setup{{}, {async: true}}

func (o *options) comparePeers(ctx context.Context, w io.Writer) error {
	rows, err := chooseRows([]string{"send", "send-64x1-sync", "send-1x1-sync", "backlog"})
	if err != nil {
		return err
	}
	heading, lines := "| Work |", make([]string, len(rows))
	addColumn := func(name string, how setup, measure func(trial) (float64, error)) error {
		heading += " " + name + map[bool]string{false: ", syncing |", true: ", not syncing |"}[how.async]
		for i, r := range rows {
			rates := make([]float64, o.rounds)
			for round := range rates {
				if rates[round], err = measure(trial{r.work, how}); err != nil {
					return fmt.Errorf("%s, %s: %w", name, r.title, err)
				}
				progress("%s: %s: %s/s", name, r.title, rounded(rates[round]))
			}
			lines[i] += " " + withUnit(medianOf(rates, func(rate float64) float64 { return rate }), "/s") + " |"
		}
		return nil
	}
	for _, how := range peerSetups {
		if err := addColumn("Apogee", how, func(t trial) (float64, error) { return o.apogeeRate(ctx, t) }); err != nil {
			return err
		}
		for _, p := range o.allPeers() {
			err := o.withPeer(ctx, p, how, func(dir string) error {
				return addColumn(p.String(), how, func(t trial) (float64, error) {
					if err := o.settleDisk(); err != nil {
						return 0, err
					}
					return p.rate(ctx, dir, t)
				})
			})
			if err != nil {
				return err
			}
		}
	}
	fmt.Fprintf(w, "%s\n|---|%s\n", heading, strings.Repeat("--:|", strings.Count(heading, "|")-2))
	for i, r := range rows {
		fmt.Fprintf(w, "| %s |%s\n", r.title, lines[i])
	}
	return nil
}

func (o *options) apogeeRate(ctx context.Context, t trial) (float64, error) {
	m, err := o.measureFresh(ctx, "Apogee", o.startApogee, t)
	if err == nil && m.Status != load.Passed {
		err = errors.New(m.Error)
	}
	if err != nil {
		return 0, err
	}
	return rate.of(m), nil
}

func (o *options) withPeer(ctx context.Context, p peer, how setup, use func(dir string) error) (err error) {
	dir, err := os.MkdirTemp(o.workDir, "peer-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	process, err := p.start(ctx, dir, how)
	if process != nil {
		defer process.Kill()
	}
	if err != nil {
		return err
	}
	return use(dir)
}
