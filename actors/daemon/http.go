package daemon

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio/web"
)

// bindHTTP comes before any client is served, so that a port in use stops the daemon before it joins a cluster.
func (d *Daemon) bindHTTP(usual int) (err error) {
	d.httpListener, err = d.listenBeside(settings.KeyHTTPListenPort, d.cfg.HTTPListenPort, usual)
	return err
}

// serveHTTP takes nil for a name server alone.
func (d *Daemon) serveHTTP(p *parts) {
	if d.httpListener == nil {
		return
	}
	mux := http.NewServeMux()
	d.onClose(always(web.Serve(d.httpListener, web.Config{
		Handler: mux, Hosts: d.httpHosts(), TLS: d.security.inbound, Log: d.log,
		Probes: map[string]http.HandlerFunc{"/healthz": ok},
	})))
}

func ok(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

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
