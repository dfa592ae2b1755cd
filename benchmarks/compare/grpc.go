//go:build linux

package main

import (
	"context"
	"os"
	"path/filepath"
)

const rocketMQProxy = "127.0.0.1:8081"

func grpcRows() []row {
	proxied := setups{rocketMQ: setup{async: true, proxy: true}}
	return []row{
		{"grpc-send", "send over gRPC, 4 x 256", work{scenario: "grpc-send"}, proxied, rate, 3},
		{"grpc-receive", "receive over gRPC with acks", work{scenario: "grpc-receive", count: 100_000, backlog: true}, proxied, rate, 3},
	}
}

// warmUp is work that gets RocketMQ's compiler going on the code that the setup's rows use.
func (s setup) warmUp() work {
	if s.proxy {
		return work{scenario: "grpc-send"}
	}
	return work{scenario: "send"}
}

// startRocketMQWithProxy uses the proxy's local mode, which is the faster one: a call reaches the broker without a second hop.
func (o *options) startRocketMQWithProxy(ctx context.Context, s *server) (err error) {
	conf := filepath.Join(s.dir, "proxy.json")
	if err := os.WriteFile(conf, []byte(`{"rocketMQClusterName": "DefaultCluster", "localServeAddr": "127.0.0.1"}`), 0o600); err != nil {
		return err
	}
	s.grpc = rocketMQProxy
	s.process, err = o.startJava(s.dir, "proxy.ProxyStartup", o.heap, forRocketMQBroker(s.masterSettings()), "-pm", "local", "-pc", conf, "-bc")
	if err != nil {
		return err
	}
	return awaitListening(ctx, s.process, s.grpc)
}
