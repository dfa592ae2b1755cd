//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

type flushMode string

const (
	syncFlush  flushMode = "SYNC_FLUSH"
	asyncFlush flushMode = "ASYNC_FLUSH"
	// syncReplica is sync flush on a master and on a slave that it waits for.
	syncReplica flushMode = "SYNC_MASTER"
)

func (f flushMode) String() string {
	switch f {
	case syncFlush:
		return "sync"
	case syncReplica:
		return "sync, on both"
	}
	return "async"
}

// server is a running Apogee or RocketMQ.
type server struct {
	process    *launch.Process
	helpers    []*launch.Process // RocketMQ's name server, and any slave
	nameServer string
	broker     string
	cluster    *client.Cluster
	started    time.Time
	startUp    time.Duration // until the first send was accepted
}

func (s *server) kill() {
	for _, process := range append(s.helpers, s.process) {
		if process != nil {
			process.Kill()
		}
	}
}

type starter func(ctx context.Context, dir string) (*server, error)

func (o *options) startApogee(ctx context.Context, dir string) (*server, error) {
	started := time.Now()
	daemon, err := launch.Start(ctx, launch.Options{Binary: o.apogeeBinary(), Store: dir})
	if err != nil {
		return nil, err
	}
	return &server{process: daemon.Process, nameServer: daemon.Namesrv, broker: daemon.Broker, started: started}, nil
}

// withServer runs a server on a new store for the length of use, and then deletes the store.
func (o *options) withServer(ctx context.Context, start starter, use func(*server) error) (err error) {
	dir, err := os.MkdirTemp(o.workDir, "store-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := o.settleDisk(); err != nil {
		return err
	}
	s, err := start(ctx, dir)
	if err != nil {
		return err
	}
	defer s.kill()
	s.cluster = client.NewCluster([]string{s.nameServer})
	defer s.cluster.Close()
	if err := await(ctx, s.process, s.firstSend); err != nil {
		return err
	}
	s.startUp = time.Since(s.started)
	return use(s)
}

// settleDisk keeps one measurement from paying for the writes and deletions of the last.
func (o *options) settleDisk() error {
	dir, err := os.Open(o.workDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

// await repeats try until it succeeds, for as long as the process may still be starting.
func await(ctx context.Context, process *launch.Process, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for start := time.Now(); ; {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Since(start) / 100): // exact to 1%, without taking CPU from a slow start
		case <-process.Exited():
			return fmt.Errorf("the server ended before it was ready:\n%s", process.Logs())
		case <-ctx.Done():
			return fmt.Errorf("waiting for the server: %w", errors.Join(context.Cause(ctx), err))
		}
	}
}

// firstSend goes straight to the broker. RocketMQ's first registration with a name server is often
// lost, and the ten seconds until its next are not counted against it.
func (s *server) firstSend(ctx context.Context) error {
	response, err := s.cluster.Call(ctx, s.broker, load.BareSend("first", 0))
	if err != nil {
		return err
	}
	return response.Err()
}

func (s *server) isRegistered(ctx context.Context) error {
	_, err := s.cluster.Route(ctx, remoting.TemplateTopic)
	return err
}
