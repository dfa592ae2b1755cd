package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const readyTimeout = time.Minute

// Options say how to start a daemon.
type Options struct {
	Binary   string
	Command  string            // serve (the default), namesrv or broker
	Store    string            // storePathRootDir; the caller removes it
	Settings map[string]string // passed as --key=value; the ports default to free ones
}

// Daemon is an Apogee process that has reported its addresses.
type Daemon struct {
	*Process
	Namesrv, Broker string // host:port, or empty for a part that the command does not run
	HTTP, GRPC      string // host:port
	Options         Options
}

// Start runs the daemon and waits until it is ready. The context bounds only that wait.
func Start(ctx context.Context, options Options) (*Daemon, error) {
	if options.Store == "" {
		return nil, errors.New("start the daemon: no store directory given")
	}
	options.Command = cmp.Or(options.Command, "serve")
	settings := map[string]string{"storePathRootDir": options.Store, "listenPort": "0", "namesrvListenPort": "0", "httpListenPort": "0"}
	maps.Copy(settings, options.Settings)
	options.Settings = settings
	d := &Daemon{Options: options}
	if err := d.start(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// Restart starts the daemon again on the same ports and store, with the current d.Options. It kills
// a process that still runs: call Stop first for a clean shutdown. Logs then begin afresh.
func (d *Daemon) Restart(ctx context.Context) error {
	d.Kill()
	for key, address := range map[string]string{"namesrvListenPort": d.Namesrv, "listenPort": d.Broker, "httpListenPort": d.HTTP, "grpcServerPort": d.GRPC} {
		if _, port, err := net.SplitHostPort(address); err == nil {
			d.Options.Settings[key] = port
		}
	}
	return d.start(ctx)
}

func (d *Daemon) start(ctx context.Context) error {
	cmd := exec.Command(d.Options.Binary, d.Options.Command) //nolint:noctx // the child outlives the wait for readiness
	for _, key := range slices.Sorted(maps.Keys(d.Options.Settings)) {
		cmd.Args = append(cmd.Args, "--"+key+"="+d.Options.Settings[key])
	}
	// Inherited settings could make a throw-away daemon join the user's real cluster.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "NAMESRV_ADDR=") || strings.HasPrefix(entry, "APOGEE_")
	})
	process, err := Run(cmd)
	if err != nil {
		return err
	}
	d.Process = process
	if err := d.awaitReady(ctx); err != nil {
		d.Kill()
		return fmt.Errorf("start the daemon: %w\n%s", err, d.Logs())
	}
	return nil
}

func (d *Daemon) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for !d.readAddresses() {
		select {
		case <-d.output.grew:
		case <-d.exited:
			return fmt.Errorf("it ended before it was ready: %s", d.cmd.ProcessState)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// readAddresses looks for the log line that names every address that the command listens on.
func (d *Daemon) readAddresses() bool {
	for line := range strings.Lines(d.Logs()) {
		var ready struct{ Namesrv, Broker, HTTP, GRPC string }
		if json.Unmarshal([]byte(line), &ready) != nil {
			continue
		}
		if (ready.Namesrv != "" || d.Options.Command == "broker") && (ready.Broker != "" || d.Options.Command == "namesrv") {
			d.Namesrv, d.Broker, d.HTTP, d.GRPC = ready.Namesrv, ready.Broker, ready.HTTP, ready.GRPC
			return true
		}
	}
	return false
}
