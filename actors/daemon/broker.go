package daemon

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/registrar"
	"github.com/apogee-mq/apogee/cluster/ports"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/storage"
)

func (d *Daemon) openStore() (*journal.Journal, error) {
	lock, err := storage.Lock(d.store.Dir)
	if err != nil {
		return nil, err
	}
	d.onClose(lock.Close)
	if d.control, err = d.openFailover(); err != nil {
		return nil, err
	}
	if d.replica, err = d.newReplica(); err != nil {
		return nil, err
	}
	o := journal.Options{Options: d.store, SyncFlush: d.cfg.SyncFlush, FlushInterval: d.cfg.FlushInterval}
	if d.replica != nil {
		d.replica.Configure(&o)
		d.onClose(always(d.replica.Close))
	}
	j, err := journal.Start(d.tree, o)
	if err != nil {
		return nil, err
	}
	d.onClose(j.Close)
	d.failed = j.Failed()
	return j, nil
}

func (d *Daemon) startBroker(j *journal.Journal) error {
	main, vip, err := d.bindBroker()
	if err != nil {
		return err
	}
	d.brokerAddr = netip.AddrPortFrom(d.cfg.BrokerIP1, ports.Of(main))
	b := broker.New(d.cfg, d.brokerAddr, d.tree, j, d.log)
	routes := &routes{}
	b.Catalog.Routes = routes
	standing := newStanding(d, b, routes)
	if d.replica != nil {
		if err := d.startReplica(b, standing); err != nil {
			return err
		}
		d.onClose(always(d.replica.Halt))
	}
	d.onClose(func() error {
		if err := b.Offsets.Close(); j.Store().Refusal() == nil { // a replica that takes no appends has nowhere to save them
			return err
		}
		return nil
	})
	if !j.Store().Follower {
		if err := b.Catalog.EnsureBuiltins(); err != nil {
			d.log.Error().Err(err).Msg("the built-in topics and groups could not be stored")
		}
	}

	p := &parts{Daemon: d, broker: b, front: frontend.New(b), routes: routes}
	p.addFeatures()
	if d.replica != nil {
		if err := p.joinReplication(); err != nil {
			return err
		}
	}
	p.startExpiry()
	var handler netio.Handler = p.front
	if d.control != nil {
		handler = d.control.wrap(handler)
	}
	server, err := d.serve(handler, main, vip)
	if err != nil {
		return fmt.Errorf("starting the broker: %w", err)
	}
	d.security.ownBroker = server
	d.onClose(always(b.Topics.Drain))

	r := registrar.Start(d.tree, registrar.Config{
		Cluster: d.cfg.BrokerClusterName, BrokerName: d.cfg.BrokerName, BrokerAddr: d.routeAddr(),
		BrokerID: d.firstBrokerID(), ReplicaAddr: d.replicaRouteAddr(),
		NameServers: d.nameServers(), Dialer: d.dialer(), Topics: b.Catalog.Advertised, Log: d.log,
	})
	d.onClose(always(r.Close))
	routes.registrar.Store(r)
	r.Register()
	if d.replica != nil {
		d.onClose(always(standing.start(r)))
	}
	p.serveGRPC(server)
	d.startMonitor(b)
	d.serveHTTP(b)
	if d.control != nil {
		d.onClose(always(d.control.leave))
	}
	return nil
}

func (d *Daemon) firstBrokerID() int64 {
	if d.control != nil {
		return d.control.slaveID
	}
	return int64(d.cfg.BrokerID)
}

func (d *Daemon) nameServers() []string {
	if d.control != nil && d.control.nameServers != nil {
		return d.control.nameServers
	}
	own := d.ownNameServerAddr()
	if own == "" || slices.Contains(d.cfg.NamesrvAddr, own) {
		return d.cfg.NamesrvAddr
	}
	return append([]string{own}, d.cfg.NamesrvAddr...)
}

// ownNameServerAddr is empty for a broker alone.
func (d *Daemon) ownNameServerAddr() string { return Dialable(d.namesrvAddr) }

// routeAddr keeps a host name as it was given, since clients may resolve it differently.
func (d *Daemon) routeAddr() string {
	if d.cfg.BrokerHostName == "" {
		return d.brokerAddr.String()
	}
	return net.JoinHostPort(d.cfg.BrokerHostName, strconv.Itoa(int(d.brokerAddr.Port())))
}
