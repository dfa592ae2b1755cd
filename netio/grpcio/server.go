// Package grpcio serves gRPC with TLS and in plain text on one port, and bounds what clients' connections can make it hold.
package grpcio

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"

	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/mixed"
)

// Limits that no setting changes.
const (
	MaxCallsPerConnection = 4096
	MaxHeaderBytes        = 16 << 10
	// PingAfter so long a silence, a client has half as long to answer.
	PingAfter = 30 * time.Second
)

const (
	// streamWindow is how much of a request may arrive before its call reads it. gRPC has no smaller.
	streamWindow = 64 << 10
	connWindow   = 8 << 20
	// workers keep their grown stacks from call to call. Each send holds one until it is on disk.
	workers = 256
)

// Config is a server's protection and limits.
type Config struct {
	TLS            netio.TLS
	MaxConnections int
	MaxRequestSize int
	MaxUnreadBytes int64 // of requests that have arrived, whole or in part, and are not decoded yet
	IdleTimeout    time.Duration
	// Refused is told why a connection was closed.
	Refused func(client netip.AddrPort, cause error)
}

// Server is one port.
type Server struct{ grpc *grpc.Server }

// Serve takes the listener over. The service's handlers read their requests through [Conn.Decode] or [Conn.Stream].
func Serve(inner net.Listener, cfg Config, service *grpc.ServiceDesc) *Server {
	s := &Server{grpc.NewServer(
		// Fixed windows also spare each burst of calls the ping that would size them.
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connWindow),
		grpc.NumStreamWorkers(workers), grpc.WaitForHandlers(true), grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)}),
		grpc.MaxConcurrentStreams(MaxCallsPerConnection), grpc.MaxHeaderListSize(MaxHeaderBytes), grpc.MaxRecvMsgSize(cfg.MaxRequestSize),
		grpc.ConnectionTimeout(netio.HandshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: cfg.IdleTimeout, Time: PingAfter, Timeout: PingAfter / 2}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)}
	s.grpc.RegisterService(service, nil)
	l := &listener{Listener: mixed.Listen(inner, offerHTTP2(cfg.TLS.Config)), cfg: cfg, conns: map[*Conn]bool{}}
	go s.grpc.Serve(l) //nolint:errcheck // it ends when the listener is closed
	return s
}

func offerHTTP2(config *tls.Config) *tls.Config {
	if config == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current, err := config.GetConfigForClient(hello)
		if err != nil {
			return nil, err
		}
		current = current.Clone()
		current.NextProtos = []string{"h2"}
		return current, nil
	}}
}

// Close lets the calls in flight finish until ctx ends, and then cuts them off.
func (s *Server) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
}
