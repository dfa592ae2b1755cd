// Package daemon starts and stops a name server, a broker, or both, under one supervision tree.
//
// It keeps no global state, so one process may run several.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/hasync"
	"github.com/apogee-mq/apogee/actors/monitor"
	"github.com/apogee-mq/apogee/actors/refusals"
	"github.com/apogee-mq/apogee/actors/registry"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/ports"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

// drainTimeout bounds the wait for requests in flight, and for clients to read their replies.
const drainTimeout = 5 * time.Second

// Role is what a daemon runs.
type Role int

// The roles.
const (
	Combined Role = iota
	NameServerOnly
	BrokerOnly
)

// Option changes how a daemon starts, for tests.
type Option func(*Daemon)

// WithStore lets a test change the store's options, such as its file system.
func WithStore(change func(*storage.Options)) Option { return func(d *Daemon) { change(&d.store) } }

// Daemon is a running server.
type Daemon struct {
	cfg   settings.Config
	role  Role
	log   zerolog.Logger
	tree  *supervise.Tree
	store storage.Options

	security     security
	monitor      atomic.Pointer[monitor.Monitor] // set last, while requests already arrive
	refusals     *refusals.List
	httpListener *net.TCPListener // nil if that port is off
	grpcListener *net.TCPListener // likewise

	registry    *registry.Registry // nil for a broker alone
	control     *control           // nil without automatic failover
	replica     *hasync.Replica    // nil for a single broker
	replicaAddr netip.AddrPort

	namesrvAddr, brokerAddr netip.AddrPort
	failed                  <-chan error
	closers                 []func() error
	close                   func() error
}

// Start returns once the daemon accepts requests and its topics are routable.
func Start(cfg settings.Config, role Role, log zerolog.Logger, options ...Option) (*Daemon, error) {
	d := &Daemon{cfg: cfg, role: role, log: log, refusals: refusals.New(log), tree: supervise.NewTree(log), store: storage.Options{
		FS: disk.OS{}, Dir: cfg.StorePathRootDir, SegmentSize: cfg.MappedFileSizeCommitLog,
		ReserveSize: cfg.DiskReserve, CheckpointBytes: storage.DefaultCheckpointBytes, Logger: log,
	}}
	d.close = sync.OnceValue(d.runClosers)
	for _, option := range options {
		option(d)
	}
	if err := d.start(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Daemon) start() error {
	if err := d.openCertificates(); err != nil {
		return err
	}
	if d.role == NameServerOnly {
		if err := d.openGuard(nil); err != nil {
			return err
		}
		if err := d.bindHTTP(settings.NamesrvHTTPPort); err != nil {
			return err
		}
		if err := d.startNameServer(); err != nil {
			return err
		}
		d.startMonitor(nil)
		d.serveHTTP(nil)
		return d.startWitness()
	}
	if err := d.tryPortsForNewStore(); err != nil {
		return err
	}
	// The store comes first: if it is refused, nothing has been touched.
	j, err := d.openStore()
	if err != nil {
		return err
	}
	if err := d.openGuard(j); err != nil {
		return err
	}
	if err := d.bindGRPC(); err != nil {
		return err
	}
	if err := d.bindHTTP(settings.HTTPPort); err != nil {
		return err
	}
	if d.role == Combined {
		if err := d.startNameServer(); err != nil {
			return err
		}
	}
	return d.startBroker(j)
}

func (d *Daemon) startNameServer() error {
	r, err := registry.Start(d.tree, d.cfg, d.log)
	if err != nil {
		return err
	}
	d.registry = r
	r.ReportTo(d.refusals)
	d.onClose(always(r.Close))
	listener, err := ports.Bind(d.bindAddr(d.cfg.NamesrvListenPort))
	if err != nil {
		return fmt.Errorf("starting the name server: %w", err)
	}
	server, err := d.serve(r, listener)
	if err != nil {
		return fmt.Errorf("starting the name server: %w", err)
	}
	d.namesrvAddr = server.Addr()
	d.security.ownNameServer.Store(server)
	return nil
}

func (d *Daemon) serve(handler netio.Handler, listeners ...*net.TCPListener) (*netio.Server, error) {
	cfg := netio.Config{
		MaxConnections: d.cfg.MaxConnections, MaxInFlightBytes: d.cfg.MaxInFlightBytes,
		MaxBodySize: d.cfg.MaxMessageSize, IdleTimeout: d.cfg.IdleTimeout, TLS: d.security.inbound, Log: d.log,
		Failed: d.refusals.Failed, GRPCAdvice: d.grpcAdvice(),
	}
	server, err := netio.Serve(cfg, d.security.guard.Protect(withTree{handler, d}), listeners...)
	if err != nil {
		return nil, err
	}
	d.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		server.Drain(ctx)
		return server.Close()
	})
	return server, nil
}

// NamesrvAddr is where the name server listens, or zero if there is none.
func (d *Daemon) NamesrvAddr() netip.AddrPort { return d.namesrvAddr }

// BrokerAddr is the broker's address in routes, or zero if there is none.
func (d *Daemon) BrokerAddr() netip.AddrPort { return d.brokerAddr }

// Failed yields an error if the daemon cannot go on without help. It should then be closed.
func (d *Daemon) Failed() <-chan error { return d.failed }

// Close answers the requests in flight, saves what is in memory, and stops.
func (d *Daemon) Close() error { return d.close() }

// onClose adds a step to closing. Steps run last first.
func (d *Daemon) onClose(step func() error) { d.closers = append(d.closers, step) }

func (d *Daemon) runClosers() (err error) {
	for _, step := range slices.Backward(d.closers) {
		err = errors.Join(err, step())
	}
	d.tree.Close()
	return err
}

func always(step func()) func() error {
	return func() error {
		step()
		return nil
	}
}
