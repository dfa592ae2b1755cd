// Command scale measures how Apogee's costs hold up as its store, its load and its running time grow.
// docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
)

// trial is one measurement, on a daemon of its own.
type trial struct {
	settings map[string]string
	run      func(context.Context, daemon) error
}

func main() {
	trials := map[string]trial{
		"store":     {run: growStore},
		"spread":    {run: spreadLoad},
		"neighbour": {run: quietBesideBusy},
		"soak":      {run: soak, settings: map[string]string{"mappedFileSizeCommitLog": "256MiB", "maxStoreSize": "2GiB"}},
	}
	var binary, dir string
	cmd := &cobra.Command{
		Use: "scale store|spread|neighbour|soak...", Example: "  go run ./benchmarks/scale store neighbour", SilenceUsage: true,
		ValidArgs: slices.Collect(maps.Keys(trials)), Args: cobra.MatchAll(cobra.MinimumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			for _, name := range names {
				err = errors.Join(err, trials[name].onNewDaemon(cmd.Context(), binary, dir))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&binary, "binary", "apogee", "the daemon to measure")
	cmd.Flags().StringVar(&dir, "dir", launch.TempDir(), "where the stores go")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := cmd.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

func (t trial) onNewDaemon(ctx context.Context, binary, dir string) (err error) {
	store, err := os.MkdirTemp(dir, "apogee-scale-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(store)) }()
	started, err := launch.Start(ctx, launch.Options{Binary: binary, Store: store, Settings: t.settings})
	if err != nil {
		return err
	}
	defer func() { started.Kill() }() // whichever process a restart has left
	return t.run(ctx, daemon{started})
}

type daemon struct{ *launch.Daemon }

// play returns the first phase of a scenario that has passed its check.
func (d daemon) play(ctx context.Context, name string, shape func(*load.Config)) (load.Phase, error) {
	scenario, _ := load.Find(name)
	config := load.Defaults()
	config.NameServers, config.ServerUsage = []string{d.Namesrv}, d.Usage
	shape(&config)
	result := load.Run(ctx, scenario, config)
	if result.Status != load.Passed {
		return load.Phase{}, fmt.Errorf("%s: %s (%v)", name, result.Error, result.Audit)
	}
	return result.Phases[0], nil
}
