package certs

import (
	"crypto/tls"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// ReloadInterval is the least time between two looks at the files.
const ReloadInterval = time.Second

// source keeps the configuration of the last files that made sense. It compares contents, since a renewal
// may swap a link or keep a file's time.
type source struct {
	files Files
	build func(material) *tls.Config
	log   zerolog.Logger

	mu     sync.Mutex
	readAt time.Time
	seen   contents
	config *tls.Config
}

type contents struct{ cert, key, trust string }

func watch(files Files, log zerolog.Logger, build func(material) *tls.Config) (*source, error) {
	s := &source{files: files, build: build, log: log}
	WarnIfShared(files.Key, "the private key", log)
	return s, s.load()
}

func (s *source) current() *tls.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before := s.config; time.Since(s.readAt) >= ReloadInterval {
		if err := s.load(); err != nil {
			s.log.Error().Err(err).Msg("the changed TLS files cannot be used, so the earlier ones stay in force")
		} else if s.config != before {
			s.log.Info().Str("certificate", s.files.Cert).Msg("reloaded the TLS files")
		}
	}
	return s.config
}

// load reports each bad state of the files once.
func (s *source) load() error {
	var failures error
	read := func(path string) string {
		if path == "" {
			return ""
		}
		data, err := os.ReadFile(path)
		failures = errors.Join(failures, err)
		return strings.TrimPrefix(string(data), "\uFEFF")
	}
	now := contents{read(s.files.Cert), read(s.files.Key), read(s.files.Trust)}
	if s.readAt = time.Now(); now == s.seen && s.config != nil {
		return nil
	}
	if s.seen = now; failures != nil {
		return failures
	}
	m, err := now.parse(s.files)
	if err == nil {
		s.config = s.build(m)
	}
	return err
}
