// Package certs turns certificate files into TLS configurations that follow the files as they change.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Files are the paths of PEM files. Any may be empty.
type Files struct {
	Cert, Key string // one's own chain and its private key
	Trust     string // the authorities that vouch for the other side
}

// Server reads the files, and again for a handshake after they have changed. With no certificate among them,
// the first handshake makes a self-signed one.
func Server(files Files, clients tls.ClientAuthType, log zerolog.Logger) (*tls.Config, error) {
	made := sync.OnceValues(selfSigned)
	source, err := watch(files, log, func(m material) *tls.Config {
		// Each has ticket keys of its own, so no session outlives the files that admitted it.
		config := &tls.Config{Certificates: m.own, ClientCAs: m.trusted, ClientAuth: clients, DynamicRecordSizingDisabled: true}
		var ticketKey [32]byte
		_, _ = rand.Read(ticketKey[:]) // never fails
		config.SetSessionTicketKeys([][32]byte{ticketKey})
		if m.own == nil {
			config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return made() }
		}
		return config
	})
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return source.current(), nil }}, nil
}

// Client reads the files. The function that it returns reads them again if they have changed. If verify is set,
// a server must be vouched for by files.Trust or, without that, by the system's authorities.
func Client(files Files, verify bool, log zerolog.Logger) (func() *tls.Config, error) {
	source, err := watch(files, log, func(m material) *tls.Config {
		return &tls.Config{Certificates: m.own, RootCAs: m.trusted, InsecureSkipVerify: !verify, DynamicRecordSizingDisabled: true}
	})
	if err != nil {
		return nil, err
	}
	return source.current, nil
}

// material is what the files hold.
type material struct {
	own     []tls.Certificate
	trusted *x509.CertPool
}

func (c contents) parse(files Files) (m material, err error) {
	if (files.Cert == "") != (files.Key == "") {
		return m, errors.New("a certificate and its key go together; give both or neither")
	}
	if files.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
		if err != nil {
			return m, fmt.Errorf("%s and %s are not a PEM certificate and its unencrypted key: %w", files.Cert, files.Key, err)
		}
		m.own = []tls.Certificate{pair}
	}
	if files.Trust != "" {
		if m.trusted = x509.NewCertPool(); !m.trusted.AppendCertsFromPEM([]byte(c.trust)) {
			return m, fmt.Errorf("%s holds no PEM certificate", files.Trust)
		}
	}
	return m, nil
}

func selfSigned() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Apogee, self-signed"}, DNSNames: []string{"localhost"},
		NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// WarnIfShared is for a file that holds a secret, which what names.
func WarnIfShared(path, what string, log zerolog.Logger) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
		log.Warn().Str("file", path).Msgf("every user of this machine can read %s; run chmod 600 on it", what)
	}
}
