package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"

	"github.com/apogee-mq/apogee/messages/auth"
)

// Monitoring is what /metrics and /readyz tell, and to whom.
type Monitoring struct {
	Metrics     http.Handler
	WhyNotReady func() error
	// MayMonitor checks a request's Basic credentials, which may be none.
	MayMonitor func(from netip.AddrPort, name, password string) error
	// Refused hears of each request for the metrics that was.
	Refused func(from netip.AddrPort, cause error)
}

func (m Monitoring) check(r *http.Request) error {
	name, password, _ := r.BasicAuth()
	return m.MayMonitor(Client(r), name, password)
}

func (m Monitoring) serveMetrics(w http.ResponseWriter, r *http.Request) {
	err := m.check(r)
	if err == nil {
		m.Metrics.ServeHTTP(w, r)
		return
	}
	m.Refused(Client(r), err)
	if errors.Is(err, auth.ErrTooManyGuesses) {
		http.Error(w, err.Error(), http.StatusTooManyRequests)
		return
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="Apogee", charset="UTF-8"`)
	http.Error(w, err.Error(), http.StatusUnauthorized)
}

func serveOK(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

// serveReadiness tells the cause only to those who may read the metrics.
func (cfg Config) serveReadiness(w http.ResponseWriter, r *http.Request) {
	switch cause := cfg.WhyNotReady(); {
	case cause == nil:
		serveOK(w, r)
	case cfg.Hosts.Allow(r.Host) && cfg.check(r) == nil:
		http.Error(w, "not ready: "+cause.Error(), http.StatusServiceUnavailable)
	default:
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}
