// Command resume measures how long RocketMQ's Java and Go clients pause when a cluster's master changes.
// It uses the addresses 127.0.0.1 to 127.0.0.3 and the default ports; docs/cluster.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	nameServers          = "127.0.0.1:9876;127.0.0.2:9876;127.0.0.3:9876"
	sentTopic, readTopic = "sent", "read"

	// The clients start spread over one period of their route polls, so the faults meet them at every point of it.
	pollPeriod = 30 * time.Second
	pairs      = 6
	interval   = 50 * time.Millisecond
)

func main() {
	binary := flag.String("apogee", "./apogee", "the built binary")
	classpath := flag.String("classpath", "", "RocketMQ's Java client and its libraries (default no Java clients)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *binary, *classpath)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "resume:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary, classpath string) (err error) {
	dir, err := os.MkdirTemp("", "apogee-resume-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes := map[string]*launch.Daemon{}
	for i := 1; i <= 3; i++ {
		d, err := launch.Start(ctx, launch.Options{Binary: binary, Store: filepath.Join(dir, fmt.Sprint(i)), Settings: map[string]string{
			"peers": nameServers, "bindAddress": fmt.Sprint("127.0.0.", i), "listenPort": "10911", "namesrvListenPort": "9876",
		}})
		if err != nil {
			return err
		}
		defer func() { d.Kill() }()
		nodes[d.Broker] = d
	}
	cluster := client.NewCluster(strings.Split(nameServers, ";"))
	defer cluster.Close()
	for _, topic := range []string{sentTopic, readTopic} {
		for send(ctx, cluster, topic) != nil && wait.For(ctx, interval) {
		}
	}
	go func() {
		for wait.For(ctx, interval) {
			_ = send(ctx, cluster, readTopic) // a failure shows as a pause of the consumers
		}
	}()

	p := &pauses{}
	if classpath != "" {
		if err := startJava(ctx, dir, classpath, p); err != nil {
			return err
		}
	}
	if err := startGo(ctx, p); err != nil {
		return err
	}
	fmt.Println("| Event | Client | Shortest pause | Median | Longest | Failed sends |\n|---|---|--:|--:|--:|--:|")
	for _, event := range []struct {
		title string
		cause func(master *launch.Daemon) error
	}{
		{"transfer", func(*launch.Daemon) error {
			return exec.CommandContext(ctx, binary, "cluster", "transfer", "-n", nameServers).Run()
		}},
		{"SIGTERM, started again at once", func(d *launch.Daemon) error { return errors.Join(d.Stop(), d.Restart(ctx)) }},
		{"kill -9, started again at once", func(d *launch.Daemon) error { return d.Restart(ctx) }},
		{"kill -9, stays down", func(d *launch.Daemon) error { d.Kill(); return nil }},
	} {
		master, err := masterOf(ctx, cluster)
		if err != nil {
			return err
		}
		p.reset()
		if err := event.cause(nodes[master]); err != nil {
			return fmt.Errorf("%s: %w", event.title, err)
		}
		wait.For(ctx, pollPeriod*3/2)
		for _, row := range p.summary() {
			fmt.Printf("| %s | %s |\n", event.title, row)
		}
	}
	return ctx.Err()
}

func masterOf(ctx context.Context, cluster *client.Cluster) (string, error) {
	route, err := cluster.Route(ctx, remoting.TemplateTopic)
	at := slices.IndexFunc(route.Brokers, func(b remoting.BrokerData) bool { return b.Addrs[remoting.MasterID] != "" })
	if at < 0 {
		return "", errors.Join(errors.New("the route has no master"), err)
	}
	return route.Brokers[at].Addrs[remoting.MasterID], nil
}

// send asks for the route each time, so the consumers have messages as soon as there is a master.
func send(ctx context.Context, cluster *client.Cluster, topic string) error {
	master, err := masterOf(ctx, cluster)
	if err != nil {
		return err
	}
	response, err := cluster.Call(ctx, master, load.BareSend(topic, 0))
	if err != nil {
		return err
	}
	return response.Err()
}
