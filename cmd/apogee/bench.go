package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
)

type benchOptions struct {
	load.Config
	nameServers string
	dir         string
	settings    map[string]string
	json        bool
	protection  protection
}

func newBenchCommand() *cobra.Command {
	o := benchOptions{Config: load.Defaults()}
	help := `Measure a broker, and check that it delivers exactly what it acknowledged.

Without -n, each scenario gets a daemon of its own on a temporary store. With no
scenario named, the first three run; under --chaos, those at a fixed rate.

Scenarios:`
	var names []string
	for _, s := range load.Scenarios() {
		names = append(names, s.Name)
		help += fmt.Sprintf("\n  %-20s %s", s.Name, s.Summary)
	}
	cmd := &cobra.Command{
		Use:   "bench [scenario...]",
		Short: "Measure a broker and check what it delivers",
		Long:  help,
		Example: `  apogee bench
  apogee bench send --connections 64 --in-flight 1
  apogee bench latency --rate 20000 -n 127.0.0.1:9876 --json
  apogee bench send --signed --tls
  apogee bench grpc-send grpc-receive
  apogee bench --chaos`,
		ValidArgs: names,
		Args:      cobra.OnlyValidArgs,
		RunE:      o.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&o.nameServers, settings.KeyNamesrvAddr, "n", "", "drive the cluster of these name servers, as `host:port;...`")
	f.StringVar(&o.GRPC, "grpc", "", "with -n, that cluster's gRPC endpoint, as `host:port`")
	f.IntVar(&o.Size, "size", o.Size, "bytes in a body")
	f.IntVar(&o.Connections, "connections", o.Connections, "connections to each broker")
	f.IntVar(&o.InFlight, "in-flight", o.InFlight, "open requests on each connection")
	f.IntVar(&o.Batch, "batch", o.Batch, "messages in each send")
	f.IntVar(&o.Topics, "topics", o.Topics, "topics to spread messages over")
	f.IntVar(&o.Queues, "queues", o.Queues, "queues of each topic on each broker")
	f.IntVar(&o.Groups, "groups", o.Groups, "groups that each read every message, in consume and latency")
	f.IntVar(&o.Rate, "rate", o.Rate, "messages a second in the scenarios at a fixed rate")
	f.DurationVar(&o.Duration, "duration", 0, "how long to send (default 4s, or 10s under --chaos, and at most 2 GiB)")
	f.Int64Var(&o.Count, "count", 0, "how many messages to send")
	f.BoolVar(&o.Binary, "binary", false, "send binary headers instead of JSON")
	f.BoolVar(&o.Varied, "varied", false, "vary sizes and properties, use non-ASCII keys, and favour a few queues")
	f.DurationVar(&o.Delay, "delay", o.Delay, "how far ahead timers are set")
	f.DurationVar(&o.Invisible, "invisible", o.Invisible, "invisible time in pop-latency")
	f.DurationVar(&o.Timeout, "timeout", o.Timeout, "how long to wait for an answer or a missing message")
	f.BoolVar(&o.Chaos, "chaos", false, "crash random actors while sending")
	f.StringVar(&o.dir, "dir", launch.TempDir(), "where the temporary store goes")
	f.StringToStringVar(&o.settings, "set", nil, "a `key=value` setting for the daemon, such as flushDiskType=ASYNC_FLUSH")
	f.BoolVar(&o.json, "json", false, "print the results as JSON")
	f.BoolVar(&o.Protection.Signed, "signed", false, "turn access control on in the daemon, and sign as a Normal user")
	o.protection.addFlags(f)
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "signed")
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "set")
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "dir")
	return cmd
}

func (o *benchOptions) run(cmd *cobra.Command, names []string) error {
	if cmd.Flags().Changed(settings.KeyNamesrvAddr) {
		var err error
		if o.NameServers, err = settings.ParseNameServers(o.nameServers); err != nil {
			return fmt.Errorf("-n: %w", err)
		}
		if len(o.NameServers) == 0 {
			return errors.New("-n names no name server")
		}
	}
	if o.GRPC != "" && len(o.NameServers) == 0 {
		return errors.New("--grpc needs -n as well, through which topics are made and messages are checked")
	}
	if err := o.protect(cmd); err != nil {
		return err
	}
	scenarios := o.choose(names)
	for _, s := range scenarios {
		if err := o.Check(s); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	var results []load.Result
	var failures []error
	for _, s := range scenarios {
		result, err := o.play(ctx, s, cmd.ErrOrStderr())
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		if results = append(results, result); !o.json {
			result.Print(cmd.OutOrStdout())
		}
		if result.Status != load.Passed {
			failures = append(failures, fmt.Errorf("%s: %s", s.Name, result.Status))
		}
	}
	if o.json {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		failures = append(failures, encoder.Encode(results))
	}
	return errors.Join(failures...)
}

// protect reads the flags for credentials and TLS. Those in the environment are meant for a real cluster, so only -n uses them.
func (o *benchOptions) protect(cmd *cobra.Command) (err error) {
	if len(o.NameServers) > 0 {
		o.Dialer, err = o.protection.dialer()
		return err
	}
	for _, f := range o.protection.flags() {
		if f.name != "tls" && cmd.Flags().Changed(f.name) {
			return fmt.Errorf("--%s is for the cluster of -n; to protect the bench's own daemon, use --signed and --tls", f.name)
		}
	}
	if o.Protection.TLS, err = strconv.ParseBool(cmp.Or(o.protection.tls, "false")); err != nil {
		return fmt.Errorf("--tls is true or false, not %q", o.protection.tls)
	}
	return nil
}

func (o *benchOptions) choose(names []string) (chosen []load.Scenario) {
	for _, name := range names {
		s, _ := load.Find(name) // cobra has checked the names
		chosen = append(chosen, s)
	}
	switch {
	case len(chosen) > 0:
		return chosen
	case o.Chaos:
		return slices.DeleteFunc(load.Scenarios(), func(s load.Scenario) bool { return !s.Paced })
	}
	return load.Scenarios()[:3]
}

func (o *benchOptions) play(ctx context.Context, s load.Scenario, stderr io.Writer) (load.Result, error) {
	config := o.Config
	if terminal, ok := stderr.(*os.File); ok && term.IsTerminal(int(terminal.Fd())) {
		bar := progressbar.NewOptions64(-1, progressbar.OptionSetWriter(terminal),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
		defer bar.Close()
		config.Progress = func(phase string, messages int64) {
			bar.Describe(fmt.Sprintf("%s (%s): %s messages", s.Name, phase, humanize.Comma(messages)))
		}
	}
	if len(config.NameServers) > 0 {
		return load.Run(ctx, s, config), nil
	}
	binary, err := os.Executable()
	if err != nil {
		return load.Result{}, err
	}
	return load.RunOnOwnDaemon(ctx, s, config, launch.Options{Binary: binary, Store: o.dir, Settings: o.settings})
}
