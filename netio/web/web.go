// Package web serves HTTP for operators: it bounds the connections, shares the port with TLS, and keeps other sites out.
package web

import (
	"context"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/mixed"
)

// Limits that no setting changes.
const (
	// MaxConnections stays within the descriptors that the Remoting ports leave. Further clients wait their turn.
	MaxConnections = netio.SpareDescriptors / 2
	MaxHeaderSize  = 64 << 10

	readTimeout  = 30 * time.Second // also of an idle connection
	writeTimeout = 2 * time.Minute
	drainTimeout = time.Second
)

// Config is what a port serves, and to whom.
type Config struct {
	Monitoring
	Console http.Handler // all other paths
	Hosts   Hosts
	TLS     netio.TLS
	Log     zerolog.Logger
}

// Serve takes over the listener, and returns what stops it.
func Serve(listener net.Listener, cfg Config) (stop func()) {
	screened := http.NewServeMux()
	screened.HandleFunc("GET /metrics", cfg.serveMetrics)
	screened.Handle("/", cfg.Console)
	// Anyone may ask the probes, in plain text too, since an orchestrator has no name, password or certificate to show.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", serveOK)
	mux.HandleFunc("GET /readyz", cfg.serveReadiness)
	mux.Handle("/", cfg.screen(http.NewCrossOriginProtection().Handler(screened)))
	faults := cfg.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}).With().Str(zerolog.LevelFieldName, "warn").Logger()
	server := &http.Server{
		Handler: mux, ErrorLog: log.New(faults, "", 0), MaxHeaderBytes: MaxHeaderSize,
		ReadHeaderTimeout: netio.HandshakeTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(mixed.Listen(netutil.LimitListener(listener, MaxConnections), cfg.TLS.Config)) // ends only when told to
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		<-stopped
	}
}

func (cfg Config) screen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case cfg.TLS.Required && r.TLS == nil:
			http.Error(w, netio.RemarkTLSRequired+"; use https://", http.StatusForbidden)
		case !cfg.Hosts.Allow(r.Host):
			http.Error(w, "this server does not answer to that host name, which another site could have pointed here; "+
				"use its IP address, or add the name to httpAllowedHosts", http.StatusMisdirectedRequest)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Client is where a request came from.
func Client(r *http.Request) netip.AddrPort {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // always a TCP peer
	return client
}
