package certs

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestBadFilesAreNamed(t *testing.T) {
	junk, missing := filepath.Join(t.TempDir(), "junk.pem"), filepath.Join(t.TempDir(), "missing.pem")
	require.NoError(t, os.WriteFile(junk, []byte("hunter2"), 0o600))
	for want, files := range map[string]Files{
		"give both or neither":      {Cert: junk},
		"missing.pem: no such file": {Cert: junk, Key: missing},
		"junk.pem are not a PEM":    {Cert: junk, Key: junk},
		"junk.pem holds no PEM":     {Trust: junk},
	} {
		_, err := Server(files, tls.NoClientCert, zerolog.Nop())
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
