//go:build linux

package main

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
)

// replicatedSend is the send scenario under a name of its own, so that it shares no measurement with a single broker's.
const (
	replicatedSuffix = " to a pair"
	replicatedSend   = "send" + replicatedSuffix
)

// Both pairs count as started once a send is answered SEND_OK, which takes a slave that is in sync.

func (o *options) startApogeePair(ctx context.Context, dir string) (*server, error) {
	start := func(command, name string, settings map[string]string) (*launch.Daemon, error) {
		maps.Copy(settings, map[string]string{"totalReplicas": "2", "inSyncReplicas": "2", "flushDiskType": string(syncFlush)})
		return launch.Start(ctx, launch.Options{Binary: o.apogeeBinary(), Command: command, Store: filepath.Join(dir, name), Settings: settings})
	}
	started := time.Now()
	master, err := start("serve", "master", map[string]string{"brokerRole": "SYNC_MASTER"})
	if err != nil {
		return nil, err
	}
	slave, err := start("broker", "slave", map[string]string{"brokerRole": "SLAVE", "brokerId": "1", "namesrvAddr": master.Namesrv})
	if err != nil {
		master.Kill()
		return nil, err
	}
	return &server{process: master.Process, helpers: []*launch.Process{slave.Process}, nameServer: master.Namesrv, broker: master.Broker, started: started}, nil
}

func (o *options) startRocketMQPair(s *server, dir string) (err error) {
	slaveDir := filepath.Join(dir, "slave")
	if err := os.Mkdir(slaveDir, 0o700); err != nil {
		return err
	}
	if s.process, err = o.startRocketMQBroker(dir, syncFlush, "totalReplicas=2", "inSyncReplicas=2", "brokerRole=SYNC_MASTER"); err != nil {
		return err
	}
	slave, err := o.startRocketMQBroker(slaveDir, syncFlush, "totalReplicas=2", "inSyncReplicas=2", "brokerRole=SLAVE", "brokerId=1",
		"listenPort=11911", "haListenPort=11912")
	s.helpers = append(s.helpers, slave)
	return err
}
