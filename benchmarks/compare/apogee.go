//go:build linux

package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

func (o *options) startApogee(ctx context.Context, s *server) error {
	start := func(command, store string, settings map[string]string) (*launch.Daemon, error) {
		return launch.Start(ctx, launch.Options{Binary: o.apogeeBinary(), Command: command, Store: filepath.Join(s.dir, store), Settings: settings})
	}
	s.started = time.Now()
	master, err := start("serve", "master", s.masterSettings())
	if err != nil {
		return err
	}
	if s.process, s.nameServer, s.broker, s.grpc, s.http = master.Process, master.Namesrv, master.Broker, master.GRPC, master.HTTP; !s.setup.replicated {
		return nil
	}
	slave, err := start("broker", "slave", s.slaveSettings())
	if err == nil {
		s.helpers = append(s.helpers, slave.Process)
	}
	return err
}
