package daemon

import (
	"context"
	"net"
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/netio/admin"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/console"
)

// console is a broker's. A name server alone does not know the users, and must not open brokers to those who reach only it.
func (d *Daemon) console() http.Handler {
	if d.security.ownBroker == nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this is a name server; the console is on the HTTP port of any broker", http.StatusNotFound)
		})
	}
	return console.New(console.Config{
		Broker: d.cfg.BrokerName, Address: d.routeAddr(), Replicated: d.control != nil,
		Authenticate: d.security.guard.Authenticate, Current: d.security.guard.Current, Connect: d.connectVisitor,
		Refused: func(visitor netip.AddrPort, err error) { d.refusals.Record(visitor, "console sign-in", err) },
	})
}

// connectVisitor lends a visitor none of this daemon's own standing: its requests are signed as its user, and those to
// this process come from its address. Other nodes would see ours, so a user whose rules name addresses stays on this one.
func (d *Daemon) connectVisitor(user *auth.Account, from netip.AddrPort) *admin.Client {
	elsewhere := d.dialer().Via
	dialer := client.Dialer{Credentials: user.Credentials, Via: func(ctx context.Context, addr string) (net.Conn, error) {
		if addr == d.routeAddr() {
			return d.security.ownBroker.ConnectFor(from, user)
		}
		if own := d.security.ownNameServer.Load(); own != nil && addr == d.ownNameServerAddr() {
			return own.ConnectFor(from, user)
		}
		return elsewhere(ctx, addr)
	}}
	if user.DependsOnAddress() {
		return admin.NewForBroker(dialer, d.routeAddr())
	}
	return admin.New(dialer, d.nameServers())
}
