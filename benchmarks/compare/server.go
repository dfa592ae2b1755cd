//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// server is a running Apogee or RocketMQ.
type server struct {
	setup      setup
	dir        string
	admin      auth.Credentials
	dialer     client.Dialer // of the harness's user
	process    *launch.Process
	helpers    []*launch.Process // RocketMQ's name server, and any slave
	nameServer string
	broker     string
	grpc       string
	http       string // Apogee's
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

// call is a request to the broker that must succeed.
func (s *server) call(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	response, err := s.cluster.Call(ctx, s.broker, request)
	if err != nil {
		return nil, err
	}
	return response, response.Err()
}

// masterSettings and slaveSettings mean the same to both servers.
func (s *server) masterSettings() map[string]string {
	settings := map[string]string{"flushDiskType": s.setup.flushDiskType()}
	maps.Copy(settings, s.protection().Settings(s.admin))
	if s.setup.replicated {
		maps.Copy(settings, map[string]string{"totalReplicas": "2", "inSyncReplicas": "2", "brokerRole": "SYNC_MASTER"})
	}
	return settings
}

func (s *server) slaveSettings() map[string]string {
	settings := s.masterSettings()
	maps.Copy(settings, map[string]string{"brokerRole": "SLAVE", "brokerId": "1", "namesrvAddr": s.nameServer})
	return settings
}

func (s *server) protection() load.Protection { return load.Protection{Signed: s.setup.signed} }

// starter starts the server's processes, and notes them and their addresses in it.
type starter func(context.Context, *server) error

// withServer runs a server on a new store for the length of use, and then deletes the store.
func (o *options) withServer(ctx context.Context, start starter, how setup, use func(*server) error) (err error) {
	dir, err := os.MkdirTemp(o.workDir, "store-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := o.settleDisk(); err != nil {
		return err
	}
	s := &server{setup: how, dir: dir, admin: load.NewCredentials("admin")}
	defer s.kill()
	if err := start(ctx, s); err != nil {
		return err
	}
	err = await(ctx, s.process, func(ctx context.Context) (err error) {
		s.dialer, err = s.protection().Prepare(ctx, s.broker, s.admin)
		return err
	})
	if err != nil {
		return err
	}
	s.cluster = s.dialer.NewCluster([]string{s.nameServer})
	defer s.cluster.Close()
	if err := await(ctx, s.process, s.firstSend); err != nil {
		return err
	}
	s.startUp = time.Since(s.started)
	return use(s)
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
// lost, and the ten seconds until its next are not counted against it. A pair accepts it once its slave is in sync.
func (s *server) firstSend(ctx context.Context) error {
	_, err := s.call(ctx, load.BareSend("first", 0))
	return err
}

func (s *server) isRegistered(ctx context.Context) error {
	_, err := s.cluster.Route(ctx, remoting.TemplateTopic)
	return err
}
