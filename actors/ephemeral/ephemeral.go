// Package ephemeral runs a throw-away Apogee inside a Go program, for its tests.
//
//	server := ephemeral.Start(t)
//	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{server.NameServer}))
//
// A server has free loopback ports and a temporary store that is never synced. Any number may run at once.
package ephemeral

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/storage"
)

// Server is a running name server and broker. Its addresses are host:port, or empty for a port that is off.
type Server struct {
	NameServer string `json:"namesrv"`
	Broker     string `json:"broker"`
	GRPC       string `json:"grpc,omitempty"`
	HTTP       string `json:"http,omitempty"`
	Store      string `json:"store"`

	daemon *daemon.Daemon
}

// Test is what [Start] needs of a [testing.TB].
type Test interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Start runs a server until the test ends. Each setting is a line of a configuration file, such as "timerMaxDelaySec=60".
func Start(t Test, settings ...string) *Server {
	t.Helper()
	s, err := Open(settings...)
	if err != nil {
		t.Fatalf("starting Apogee: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("stopping Apogee: %v", err)
		}
	})
	return s
}

// Open is [Start] for a TestMain, which must close the server itself. A setting that has no effect is an error.
func Open(lines ...string) (*Server, error) {
	var given settings.Source
	for _, line := range lines {
		name, text, found := strings.Cut(line, "=")
		if !found {
			return nil, fmt.Errorf("the setting %.80q is not key=value", line)
		}
		given = append(given, settings.Assignment{Name: name, Text: text, Origin: "argument"})
	}
	config, warnings, err := Config(TempStore(), nil, given)
	for _, warning := range warnings {
		err = errors.Join(err, errors.New(warning))
	}
	if err != nil {
		return nil, err
	}
	return Run(config, zerolog.Nop())
}

// Run starts a server from a [Config], whose store must not exist yet, so that closing deletes nothing of anyone else's.
func Run(config settings.Config, log zerolog.Logger) (*Server, error) {
	s := &Server{Store: config.StorePathRootDir}
	if err := os.Mkdir(s.Store, 0o700); err != nil {
		return nil, fmt.Errorf("making a temporary store: %w", err)
	}
	d, err := daemon.Start(config, daemon.Combined, log, daemon.WithStore(func(o *storage.Options) { o.FS = unsynced{o.FS} }))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.Store))
	}
	s.daemon, s.NameServer, s.Broker = d, daemon.Dialable(d.NamesrvAddr()), daemon.Dialable(d.BrokerAddr())
	s.GRPC, s.HTTP = daemon.Dialable(d.GRPCAddr()), daemon.Dialable(d.HTTPAddr())
	return s, nil
}

// Daemon is what runs.
func (s *Server) Daemon() *daemon.Daemon { return s.daemon }

// Close stops the server and deletes its store. It may be called again.
func (s *Server) Close() error { return errors.Join(s.daemon.Close(), os.RemoveAll(s.Store)) }
