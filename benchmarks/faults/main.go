//go:build linux

// Command faults runs a cluster of three real processes under load, injures it, and then checks its history.
// It needs no privileges; docs/cluster.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() {
	if isNode() {
		os.Exit(runNode())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	help := "Injure a cluster under load, and check that it lost nothing.\n\nFaults:"
	for _, f := range allFaults() {
		help += fmt.Sprintf("\n  %-18s %s", f.name, f.title)
	}
	o := options{progress: func(line string) { fmt.Println(time.Now().Format(time.TimeOnly), line) }}
	cmd := &cobra.Command{
		Use: "faults", Long: help, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !cmd.Flags().Changed("seed") {
				o.seed = rand.Uint64N(1e9)
			}
			if o.dir, err = os.MkdirTemp(o.dir, "apogee-faults-"); err != nil {
				return err
			}
			outcome, err := run(cmd.Context(), o)
			outcome.print(os.Stdout)
			if err = errors.Join(err, outcome.err()); err != nil {
				return fmt.Errorf("%w\nseed %d; the stores and logs are in %s", err, o.seed, o.dir)
			}
			return os.RemoveAll(o.dir)
		},
	}
	f := cmd.Flags()
	f.Uint64Var(&o.seed, "seed", 0, "chooses the faults, their order and their victims (default random)")
	f.DurationVar(&o.duration, "duration", 0, "go on with faults in random order for this long (default each once)")
	f.StringSliceVar(&o.faults, "faults", nil, "the faults to use (default all)")
	f.BoolVar(&o.broken, "break", false, "build the nodes so that a master does not wait for its in-sync set; the check must then fail")
	f.StringVar(&o.dir, "dir", "", "where the stores go")
	return cmd
}
