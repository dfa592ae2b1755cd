//go:build linux

package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

const (
	natsVersion = "2.15.4"
	natsAddr    = "127.0.0.1:4222"
)

// nats is a JetStream file stream, driven by `nats bench`.
type nats struct{ *options }

func (nats) String() string { return "NATS " + natsVersion }

func (n nats) program(name string) string { return filepath.Join(n.homeOf("nats"), name) }

func (n nats) fetch(ctx context.Context) error {
	progress("building %s and its tool", n)
	for _, module := range []string{"github.com/nats-io/nats-server/v2@v" + natsVersion, "github.com/nats-io/natscli/nats@v0.5.0"} {
		if _, err := runTool(ctx, []string{"CGO_ENABLED=0", "GOBIN=" + n.homeOf("nats")}, "go", "install", module); err != nil {
			return err
		}
	}
	return nil
}

func (n nats) start(ctx context.Context, dir string, how setup) (*launch.Process, error) {
	interval := map[bool]string{false: "always", true: "2m"}[how.async]
	conf := filepath.Join(dir, "nats.conf")
	if err := os.WriteFile(conf, fmt.Appendf(nil, "listen: %s\njetstream { store_dir: %q, sync_interval: %q }\n", natsAddr, dir, interval), 0o600); err != nil {
		return nil, err
	}
	process, err := launch.Run(exec.Command(n.program("nats-server"), "--config", conf))
	if err != nil {
		return nil, err
	}
	return process, awaitListening(ctx, process, natsAddr)
}

func (n nats) rate(ctx context.Context, dir string, t trial) (float64, error) {
	c, count := t.work.config(0), 400_000
	switch {
	case !t.setup.async && t.work.backlog:
		return 0, nil // filling it would take minutes, and reading does not depend on syncs
	case !t.setup.async:
		count = 8_000 // it syncs each message
	case c.InFlight == 1:
		count = min(30_000*c.Connections, 128_000)
	}
	bench := func(clients int, args ...string) (float64, error) {
		results := filepath.Join(dir, "results.csv")
		args = append(append([]string{"--server", natsAddr, "--no-context", "bench", "js"}, args...), "--no-progress", "--csv", results,
			"--msgs", strconv.Itoa(count), "--size", strconv.Itoa(c.Size), "--clients", strconv.Itoa(clients))
		if _, err := runTool(ctx, nil, n.program("nats"), args...); err != nil {
			return 0, err
		}
		return natsRate(results)
	}
	if c.InFlight == 1 {
		return bench(c.Connections, "pub", "sync", "bench", "--create", "--purge")
	}
	sent, err := bench(c.Connections, "pub", "async", "bench", "--create", "--purge", "--batch", strconv.Itoa(c.InFlight))
	if err != nil || !t.work.backlog {
		return sent, err
	}
	return bench(1, "ordered") // its fastest reader, of which each reads the whole stream
}

// natsRate divides all clients' messages by the longest time that one took.
func natsRate(path string) (float64, error) {
	const countColumn, secondsColumn = 2, 6
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	clients, err := csv.NewReader(file).ReadAll()
	if err != nil || len(clients) < 2 || len(clients[0]) <= secondsColumn {
		return 0, errors.Join(errors.New("nats bench wrote no results"), err)
	}
	var messages, longest float64
	for _, client := range clients[1:] {
		count, countErr := strconv.ParseFloat(client[countColumn], 64)
		seconds, secondsErr := strconv.ParseFloat(client[secondsColumn], 64)
		messages, longest, err = messages+count, max(longest, seconds), errors.Join(err, countErr, secondsErr)
	}
	return messages / longest, err
}
