package daemon

import (
	"net/netip"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/metrics"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/netio/web"
)

// bindHTTP comes before any client is served, so that a port in use stops the daemon before it joins a cluster.
func (d *Daemon) bindHTTP(usual int) (err error) {
	d.httpListener, err = d.listenBeside(settings.KeyHTTPListenPort, d.cfg.HTTPListenPort, usual)
	return err
}

// serveHTTP takes nil for a name server alone.
func (d *Daemon) serveHTTP(b *broker.Broker) {
	if d.httpListener == nil {
		return
	}
	whyNotReady := func() error { return d.whyNotReady(b) }
	d.onClose(always(web.Serve(d.httpListener, web.Config{
		Console: d.console(), Hosts: d.httpHosts(), TLS: d.security.inbound, Log: d.log,
		Monitoring: web.Monitoring{
			WhyNotReady: whyNotReady, MayMonitor: d.mayMonitor, Refused: func(from netip.AddrPort, err error) { d.refusals.Record(from, "metrics", err) },
			Metrics: metrics.Handler(metrics.Sources{
				Config: &d.cfg, Tree: d.tree, Refusals: d.refusals, Alerts: d.monitor.Load().Firing, Broker: b, Replica: d.replicaStatus(),
				Ready: whyNotReady, Log: d.log,
			}),
		},
	})))
}

// mayMonitor asks what the requests for a broker's figures do.
func (d *Daemon) mayMonitor(from netip.AddrPort, name, password string) error {
	guard := d.security.guard
	user, err := guard.Authenticate(from, name, password)
	if err != nil {
		return err
	}
	return guard.Authorize(user, auth.Get, guard.Cluster(), from.Addr())
}

func (d *Daemon) httpHosts() web.Hosts {
	if d.security.guard.Enabled() {
		return web.Hosts{Names: []string{"*"}} // a browser gives another site none of our users' passwords
	}
	return web.Hosts{Names: append([]string{d.cfg.BrokerHostName}, d.cfg.HTTPAllowedHosts...), Private: !d.cfg.BindAddress.IsLoopback()}
}

// HTTPAddr is where the console, metrics and health checks are, or zero if that port is off.
func (d *Daemon) HTTPAddr() netip.AddrPort { return d.addrOf(d.httpListener) }
