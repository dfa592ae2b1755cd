package daemon

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/apogee-mq/apogee/actors/grpcfront"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/grpcio"
)

// ownRelay stands for this node's own broker port, which under a controller finds the group's master.
const ownRelay = "this node"

func (d *Daemon) bindGRPC() (err error) {
	d.grpcListener, err = d.listenBeside(settings.KeyGRPCServerPort, d.cfg.GRPCServerPort, settings.GRPCPort)
	return err
}

// addGRPC serves what other nodes pass on even if this one's port is off.
func (p *parts) addGRPC() {
	dialer := p.dialer()
	// Calls keep their clients' signatures, and routes need none.
	nodes := client.Dialer{Via: func(ctx context.Context, addr string) (net.Conn, error) {
		if server := p.server.Load(); server != nil && addr == ownRelay {
			return server.Connect()
		}
		return dialer.Socket(ctx, addr)
	}}.NewCluster(p.routeSources())
	p.onClose(always(nodes.Close))
	cfg := grpcfront.Config{
		Broker: p.broker, Guard: p.security.guard, Pops: p.pops, Lites: p.lites, Timers: p.timers, Retries: p.retries, Transactions: p.transactions,
		Nodes: nodes, IsMaster: func() bool { return !p.broker.Journal.Store().Follower }, Refused: p.refusals.Record,
	}
	if p.control != nil {
		cfg.IsMaster, cfg.Relay = p.control.isMaster, ownRelay
	}
	p.grpc = grpcfront.Start(cfg)
	p.lites.HomeOf = p.grpc.HomeOf
	p.onClose(always(p.grpc.Stop))
	p.grpc.ServeRelayed(p.front)
}

// routeSources puts first the name server that is surest to know every broker. Under a controller each node's own does.
func (d *Daemon) routeSources() []string {
	if own := d.ownNameServerAddr(); d.control != nil && own != "" {
		return append([]string{own}, d.nameServers()...)
	}
	return slices.Concat(d.cfg.NamesrvAddr, d.nameServers())
}

func (p *parts) serveGRPC(server *netio.Server) {
	if p.server.Store(server); p.grpcListener == nil {
		return
	}
	largest := grpcfront.MaxRequestSize(p.cfg.MaxMessageSize)
	port := grpcio.Serve(p.grpcListener, grpcio.Config{
		TLS: p.security.inbound, MaxConnections: p.cfg.MaxConnections, IdleTimeout: p.cfg.IdleTimeout,
		MaxRequestSize: largest, MaxUnreadBytes: max(p.cfg.MaxInFlightBytes/3*2, netio.MinBufferBudget),
		Refused: func(from netip.AddrPort, cause error) { p.refusals.Record(from, "gRPC connection", cause) },
	}, p.grpc.Description())
	p.onClose(always(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		p.grpc.Stop()
		port.Close(ctx)
	}))
}

// GRPCAddr is where the RocketMQ 5 SDKs are served, or zero if that port is off.
func (d *Daemon) GRPCAddr() netip.AddrPort { return d.addrOf(d.grpcListener) }

// grpcAdvice is for the log, when a gRPC client dials a port for Remoting.
func (d *Daemon) grpcAdvice() string {
	if addr := d.GRPCAddr(); addr.IsValid() {
		return fmt.Sprintf("its endpoint should have port %d (%s)", addr.Port(), settings.KeyGRPCServerPort)
	}
	return fmt.Sprintf("its endpoint should be a broker's %s, usually %d; this process has none", settings.KeyGRPCServerPort, settings.GRPCPort)
}
