package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/registrar"
	"github.com/apogee-mq/apogee/actors/settings"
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
	if role, err := d.cfg.FixedRole(); err != nil || role == settings.SyncMaster || role == settings.Slave {
		return nil, errors.Join(err, errors.New("brokerRole: this build does not replicate"))
	}
	j, err := journal.Start(d.tree, journal.Options{Options: d.store, SyncFlush: d.cfg.SyncFlush, FlushInterval: d.cfg.FlushInterval})
	if err != nil {
		return nil, err
	}
	d.onClose(j.Close)
	d.failed = j.Failed()
	return j, nil
}

func (d *Daemon) startBroker(j *journal.Journal) error {
	ports, err := brokerPorts(d.cfg.BindAddress, d.cfg.ListenPort)
	if err != nil {
		return err
	}
	d.brokerAddr = netip.AddrPortFrom(d.cfg.BrokerIP1, uint16(ports[0]))
	b := broker.New(d.cfg, d.brokerAddr, d.tree, j, d.log)
	d.onClose(b.Offsets.Close)

	routes := &routes{}
	b.Catalog.Routes = routes
	if err := b.Catalog.EnsureBuiltins(); err != nil {
		d.log.Error().Err(err).Msg("the built-in topics and groups could not be stored")
	}

	p := &parts{Daemon: d, broker: b, front: frontend.New(b)}
	p.addFeatures()
	p.startExpiry()
	if _, err := d.listen(p.front, ports...); err != nil {
		return fmt.Errorf("starting the broker: %w", err)
	}
	d.onClose(always(b.Topics.Drain))

	r := registrar.Start(d.tree, registrar.Config{
		Cluster: d.cfg.BrokerClusterName, BrokerName: d.cfg.BrokerName, BrokerAddr: d.routeAddr(),
		NameServers: d.nameServers(), Topics: b.Catalog.Advertised, Log: d.log,
	})
	d.onClose(always(r.Close))
	routes.registrar.Store(r)
	r.Register()
	return nil
}

func (d *Daemon) nameServers() []string {
	own := d.namesrvAddr
	if !own.IsValid() {
		return d.cfg.NamesrvAddr
	}
	if own.Addr().IsUnspecified() {
		own = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), own.Port())
	}
	if slices.Contains(d.cfg.NamesrvAddr, own.String()) {
		return d.cfg.NamesrvAddr
	}
	return append([]string{own.String()}, d.cfg.NamesrvAddr...)
}

// routeAddr keeps a host name as it was given, since clients may resolve it differently.
func (d *Daemon) routeAddr() string {
	if d.cfg.BrokerHostName == "" {
		return d.brokerAddr.String()
	}
	return net.JoinHostPort(d.cfg.BrokerHostName, strconv.Itoa(int(d.brokerAddr.Port())))
}
