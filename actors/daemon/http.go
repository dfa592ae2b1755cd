package daemon

import (
	"fmt"
	"net"
	"net/http"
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
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", d.forMonitors(metrics.Handler(metrics.Sources{
		Config: &d.cfg, Tree: d.tree, Refusals: d.refusals, Alerts: d.monitor.Load().Firing, Broker: b, Replica: d.replicaStatus(),
		Ready: func() error { return d.whyNotReady(b) }, Log: d.log,
	})))
	mux.Handle("/", d.console())
	d.onClose(always(web.Serve(d.httpListener, web.Config{
		Handler: mux, Hosts: d.httpHosts(), TLS: d.security.inbound, Log: d.log,
		Probes: map[string]http.HandlerFunc{"/healthz": ok, "/readyz": d.readiness(b)},
	})))
}

func ok(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

// readiness tells the cause only to those who may read the metrics.
func (d *Daemon) readiness(b *broker.Broker) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch cause := d.whyNotReady(b); {
		case cause == nil:
			ok(w, r)
		case d.httpHosts().Allow(r.Host) && d.mayMonitor(r) == nil:
			http.Error(w, "not ready: "+cause.Error(), http.StatusServiceUnavailable)
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	}
}

// mayMonitor asks what the requests for a broker's figures do.
func (d *Daemon) mayMonitor(r *http.Request) error {
	guard := d.security.guard
	user, err := web.User(r, guard.Authenticate)
	if err != nil {
		return err
	}
	return guard.Authorize(user, auth.Get, guard.Cluster(), web.Client(r).Addr())
}

func (d *Daemon) forMonitors(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := d.mayMonitor(r); err != nil {
			d.refusals.Record(web.Client(r), "metrics", err)
			web.Challenge(w, err)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (d *Daemon) httpHosts() web.Hosts {
	if d.security.guard.Enabled() {
		return web.Hosts{Names: []string{"*"}} // a browser gives another site none of our users' passwords
	}
	return web.Hosts{Names: append([]string{d.cfg.BrokerHostName}, d.cfg.HTTPAllowedHosts...), Private: !d.cfg.BindAddress.IsLoopback()}
}

// HTTPAddr is where the console, metrics and health checks are, or zero if that port is off.
func (d *Daemon) HTTPAddr() netip.AddrPort {
	if d.httpListener == nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(d.cfg.BindAddress, uint16(d.httpListener.Addr().(*net.TCPAddr).Port))
}
