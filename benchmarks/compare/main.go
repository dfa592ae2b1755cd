//go:build linux

// Command compare runs the same scenarios against Apogee and RocketMQ, one server at a time, and
// prints medians and ratios. It needs Linux, Java and Maven; docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

type options struct {
	rows     []string
	rounds   int
	duration time.Duration
	heap     string
	dir      string
	json     string
	chart    string
	peers    bool
	clients  bool
	tools    bool
	cache    string
	workDir  string // set once the command has moved into its own network namespace
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "compare:", err)
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	help := "Compare Apogee with RocketMQ " + rocketMQVersion + ".\n\nRows:"
	for _, r := range allRows() {
		help += fmt.Sprintf("\n  %-16s %s", r.name, r.title)
	}
	cmd := &cobra.Command{
		Use: "compare", Long: help, Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cache, err := os.UserCacheDir()
			if err != nil {
				return err
			}
			o.cache = filepath.Join(cache, "apogee")
			rows, err := chooseRows(o.rows)
			switch {
			case err != nil:
				return err
			case o.rounds < 1 || o.duration <= 0:
				return errors.New("rounds and duration must be above zero")
			case o.workDir == "":
				return o.prepareAndIsolate(cmd.Context())
			}
			return o.compare(cmd.Context(), rows)
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&o.rows, "rows", nil, "the rows to measure (default all)")
	f.IntVar(&o.rounds, "rounds", 3, "measurements behind each median")
	f.DurationVar(&o.duration, "duration", 3*time.Second, "how long each measurement sends")
	f.StringVar(&o.heap, "heap", "8g", "the RocketMQ broker's heap")
	f.StringVar(&o.dir, "dir", launch.TempDir(), "where the stores go")
	f.StringVar(&o.json, "json", "", "also write every round's figures to this `file`")
	f.StringVar(&o.chart, "chart", "", "also draw the ratios in this SVG `file`")
	f.BoolVar(&o.peers, "peers", false, "compare with NATS JetStream and Kafka instead")
	f.BoolVar(&o.clients, "clients", false, "time the Java and Go clients and the gRPC SDK instead")
	f.BoolVar(&o.tools, "tools", false, "time the command line, the console and mqadmin instead")
	for _, flag := range []string{"rows", "json", "chart"} {
		cmd.MarkFlagsMutuallyExclusive("peers", "clients", "tools", flag)
	}
	f.StringVar(&o.workDir, workDirFlag, "", "")
	f.Lookup(workDirFlag).Hidden = true
	return cmd
}

// prepareAndIsolate does all that needs a network, and then runs the comparison without one.
func (o *options) prepareAndIsolate(ctx context.Context) (err error) {
	if err := o.fetch(ctx); err != nil {
		return err
	}
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	if o.workDir, err = os.MkdirTemp(dir, "apogee-compare-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.workDir)) }()
	progress("building Apogee")
	if _, err := runTool(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-o", o.apogeeBinary(), "github.com/apogee-mq/apogee/cmd/apogee"); err != nil {
		return err
	}
	return runIsolated(ctx, append(os.Args[1:], "--"+workDirFlag, o.workDir))
}

func (o *options) fetch(ctx context.Context) (err error) {
	if o.clients {
		err = o.fetchJars(ctx, javaClientsRelease, javaClientsPOM)
	}
	if !o.peers {
		return errors.Join(err, o.fetchJars(ctx, rocketMQRelease, rocketMQPOM))
	}
	for _, p := range o.allPeers() {
		err = errors.Join(err, p.fetch(ctx))
	}
	return err
}

func (o *options) apogeeBinary() string { return filepath.Join(o.workDir, "apogee") }

func (o *options) compare(ctx context.Context, rows []row) error {
	if err := raiseLoopback(); err != nil {
		return err
	}
	switch {
	case o.peers:
		return o.comparePeers(ctx, os.Stdout)
	case o.clients:
		return o.compareClients(ctx, os.Stdout)
	case o.tools:
		return o.compareTools(ctx, os.Stdout)
	}
	report, err := o.measureAll(ctx, rows)
	if err != nil {
		return err
	}
	report.printMarkdown(os.Stdout)
	return errors.Join(save(o.json, report.writeJSON), save(o.chart, report.drawChart), report.failures())
}

func save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
