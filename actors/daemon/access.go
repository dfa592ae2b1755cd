package daemon

import (
	"crypto/tls"
	"fmt"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/certs"
)

// security is what protects all of a daemon's ports for clients.
type security struct {
	guard *access.Guard
	tls   netio.TLS
}

// openSecurity takes nil for a name server alone.
func (d *Daemon) openSecurity(j *journal.Journal) (s *security, err error) {
	cfg := d.cfg.Access
	s = &security{guard: access.NewGuard(d.cfg, j, d.log), tls: netio.TLS{Required: cfg.TLSMode == settings.TLSEnforcing}}
	if cfg.TLSMode == settings.TLSDisabled {
		return s, nil
	}
	clients := map[string]tls.ClientAuthType{
		settings.ClientCertOptional: tls.VerifyClientCertIfGiven, settings.ClientCertRequired: tls.RequireAndVerifyClientCert,
	}[cfg.TLSClientAuth]
	if s.tls.Config, err = certs.Server(certs.Files{Cert: cfg.TLSServerCert, Key: cfg.TLSServerKey, Trust: cfg.TLSServerTrust}, clients, d.log); err != nil {
		return nil, fmt.Errorf("reading the files of tls.server.*: %w", err)
	}
	return s, nil
}

func (p *parts) addAccounts() {
	guard := access.NewGuard(p.cfg, p.broker.Journal, p.log)
	access.NewAccounts(guard).Serve(p.front)
	p.onClose(always(guard.StoreInitialUser(p.tree, p.log)))
}
