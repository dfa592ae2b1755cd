package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/certs"
	"github.com/apogee-mq/apogee/netio/client"
)

// security is what protects a daemon's ports for clients, and its own calls to others.
type security struct {
	guard         *access.Guard
	inbound       netio.TLS
	outbound      func() *tls.Config // nil for plain text
	ownNameServer atomic.Pointer[netio.Server]
	ownBroker     *netio.Server
}

func (d *Daemon) openCertificates() (err error) {
	cfg, s := d.cfg.Access, &d.security
	s.inbound.Required = cfg.TLSMode == settings.TLSEnforcing
	if cfg.TLSMode != settings.TLSDisabled {
		clients := map[string]tls.ClientAuthType{
			settings.ClientCertOptional: tls.VerifyClientCertIfGiven, settings.ClientCertRequired: tls.RequireAndVerifyClientCert,
		}[cfg.TLSClientAuth]
		files := certs.Files{Cert: cfg.TLSServerCert, Key: cfg.TLSServerKey, Trust: cfg.TLSServerTrust}
		if s.inbound.Config, err = certs.Server(files, clients, d.log); err != nil {
			return fmt.Errorf("reading the files of tls.server.*: %w", err)
		}
	}
	files := certs.Files{Cert: cfg.TLSClientCert, Key: cfg.TLSClientKey, Trust: cfg.TLSClientTrust}
	if verify := cfg.TLSChecksServers || files.Trust != ""; verify || cfg.TLSDial || s.inbound.Required {
		if s.outbound, err = certs.Client(files, verify, d.log); err != nil {
			return fmt.Errorf("reading the files of tls.client.*: %w", err)
		}
	}
	return nil
}

// openGuard takes nil for a name server alone.
func (d *Daemon) openGuard(j *journal.Journal) error {
	d.security.guard = access.NewGuard(d.cfg, j)
	if d.cfg.AuthenticationEnabled && !d.cfg.AuthorizationEnabled && j != nil {
		d.log.Warn().Msg("every user may read, write and delete anything, whatever its rules, since authorizationEnabled is off")
	}
	return d.security.guard.CheckUsable()
}

// dialer is how this daemon calls name servers and other brokers. It reaches its own name server within the process,
// which needs neither a password nor a certificate.
func (d *Daemon) dialer() client.Dialer {
	s := &d.security
	via := func(ctx context.Context, addr string) (net.Conn, error) {
		if own := s.ownNameServer.Load(); own != nil && addr == d.ownNameServerAddr() {
			return own.Connect()
		}
		dialer := client.Dialer{From: d.peerSource()}
		if s.outbound != nil {
			dialer.TLS = s.outbound()
		}
		return dialer.Socket(ctx, addr)
	}
	if !d.cfg.AuthenticationEnabled {
		return client.Dialer{Credentials: d.cfg.InnerUser, Via: via}
	}
	return client.Dialer{Credentials: cmp.Or(d.cfg.InnerUser, d.cfg.InitialUser), Via: via}
}

func (p *parts) addAccounts() {
	access.NewAccounts(p.security.guard).Serve(p.front)
	p.onClose(always(p.security.guard.StoreInitialUser(p.tree, p.log)))
}
