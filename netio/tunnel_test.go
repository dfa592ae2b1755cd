package netio

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/certs"
	"github.com/apogee-mq/apogee/netio/certs/certstest"
	"github.com/apogee-mq/apogee/netio/client"
)

func serverTLS(t testing.TB, files certs.Files, clients tls.ClientAuthType) TLS {
	t.Helper()
	config, err := certs.Server(files, clients, zerolog.Nop())
	require.NoError(t, err)
	return TLS{Config: config}
}

func selfSigned(t testing.TB) TLS { return serverTLS(t, certs.Files{}, tls.NoClientCert) }

func trustAll() *tls.Config { return &tls.Config{InsecureSkipVerify: true} }

func overTLS(p *peer, config *tls.Config) *peer {
	conn := tls.Client(p.Conn, config)
	return &peer{Conn: conn, t: p.t, frames: client.NewFrameReader(conn)}
}

// sliced writes a few bytes at a time.
type sliced struct{ net.Conn }

func (s sliced) Write(b []byte) (int, error) {
	for piece := range slices.Chunk(b, 7) {
		if _, err := s.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

func TestTLSAndPlainTextShareAPort(t *testing.T) {
	s := listen(t, Config{TLS: selfSigned(t)}, serveFunc(echo))
	peers := []*peer{dial(t, s)}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		peers = append(peers, overTLS(dial(t, s), &tls.Config{InsecureSkipVerify: true, MaxVersion: version}))
	}
	for _, p := range peers {
		// The first comes right behind the handshake, and is more than may wait for it.
		for _, size := range []int{3 << 20, 0, 1, 16 << 10, 100_000} {
			body := bytes.Repeat([]byte{byte(size)}, size)
			require.True(t, bytes.Equal(body, p.call(remoting.SendMessage, body).Body))
		}
	}
	requireBudgetsFree(t, s)
}

func TestTLSRecordsSurviveAnyCut(t *testing.T) {
	raw := dial(t, listen(t, Config{TLS: selfSigned(t)}, serveFunc(echo)))
	raw.Conn = sliced{raw.Conn}
	p := overTLS(raw, trustAll())
	for size := range 40 {
		body := bytes.Repeat([]byte("x"), size*31)
		require.Equal(t, string(body), string(p.call(remoting.SendMessage, body).Body))
	}
}

func TestRequestsBeforeATLSGoodbyeAreServed(t *testing.T) {
	s := listen(t, Config{TLS: selfSigned(t)}, serveFunc(echo))
	p := overTLS(dial(t, s), trustAll())
	p.send(request(remoting.SendMessage, 0, []byte("last")))
	require.NoError(t, p.Conn.(*tls.Conn).CloseWrite())
	require.Equal(t, "last", string(p.next().Body))
	p.awaitClose()
	requireBudgetsFree(t, s)
}

func TestEachModeRefusesTheOtherTransport(t *testing.T) {
	policy := selfSigned(t)
	policy.Required = true
	s := listen(t, Config{TLS: policy}, serveFunc(echo))
	plain := dial(t, s)
	require.Equal(t, &remoting.Error{Status: remoting.NoPermission, Remark: RemarkTLSRequired}, plain.call(remoting.SendMessage, []byte("x")).Err())
	plain.awaitClose()
	require.NoError(t, overTLS(dial(t, s), trustAll()).call(remoting.SendMessage, nil).Err())

	err := tls.Client(dial(t, listen(t, Config{}, serveFunc(echo))), trustAll()).Handshake()
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestOnlyConnectionsFromWithinAreOwn(t *testing.T) {
	policy := selfSigned(t)
	policy.Required = true
	s := listen(t, Config{TLS: policy}, serveFunc(func(call Call, _ *remoting.Frame) {
		if call.Conn().Own() {
			call.Fail(nil)
		} else {
			call.Fail(errors.New("a stranger"))
		}
	}))
	socket, err := s.Connect()
	require.NoError(t, err)
	own := client.NewConn(socket, auth.Credentials{})
	defer own.Close()
	response, err := own.Call(within(t), remoting.Command{})
	require.NoError(t, err)
	require.NoError(t, response.Err())
	require.ErrorContains(t, overTLS(dial(t, s), trustAll()).call(0, nil).Err(), "a stranger")

	require.NoError(t, s.Close())
	_, err = s.Connect()
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestLimitsHoldUnderTLS(t *testing.T) {
	patient := listen(t, Config{TLS: selfSigned(t), MaxBodySize: 1 << 20}, serveFunc(echo))
	require.ErrorContains(t, overTLS(dial(t, patient), trustAll()).call(remoting.SendMessage, make([]byte, 2<<20)).Err(), "maxMessageSize")
	requireBudgetsFree(t, patient)

	s := listen(t, Config{TLS: selfSigned(t), MaxBodySize: 1 << 20, StallTimeout: 500 * time.Millisecond}, serveFunc(echo))
	shy, deaf := dial(t, s), overTLS(dial(t, s), trustAll())
	shy.send([]byte{0x16, 3, 1})
	var stalled *peer
	eventually(t, "a handshake ends within the stall timeout", func() bool {
		stalled = overTLS(dial(t, s), trustAll())
		_, err := stalled.Write(announce(remoting.SendMessage, 100))
		return err == nil
	})
	var err error
	for large := request(remoting.SendMessage, 0, make([]byte, 1<<20)); err == nil; {
		_, err = deaf.Write(large)
	}
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	shy.awaitClose()
	stalled.awaitClose()
	requireBudgetsFree(t, s)

	full := listen(t, Config{TLS: selfSigned(t), MaxConnections: 1}, serveFunc(echo))
	require.NoError(t, dial(t, full).call(remoting.SendMessage, nil).Err())
	require.ErrorContains(t, overTLS(dial(t, full), trustAll()).call(remoting.SendMessage, nil).Err(), "maxConnections")
}

func TestClientCertificatesAreChecked(t *testing.T) {
	ours, theirs := certstest.NewAuthority(t), certstest.NewAuthority(t)
	friend, stranger := ours.Issue("friend"), theirs.Issue("stranger")
	stranger.Trust = ours.Path
	served := func(clients tls.ClientAuthType, files certs.Files) bool {
		s := listen(t, Config{TLS: serverTLS(t, ours.Issue("server"), clients)}, serveFunc(echo))
		config, err := certs.Client(files, true, zerolog.Nop())
		require.NoError(t, err)
		conn, err := client.Dialer{TLS: config()}.Dial(within(t), s.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Call(within(t), remoting.Command{})
		return err == nil
	}
	require.True(t, served(tls.RequireAndVerifyClientCert, friend))
	require.False(t, served(tls.RequireAndVerifyClientCert, stranger))
	require.False(t, served(tls.RequireAndVerifyClientCert, certs.Files{Trust: ours.Path}))
	require.True(t, served(tls.VerifyClientCertIfGiven, certs.Files{Trust: ours.Path}))
}

func TestCertificatesReloadAndBadOnesAreIgnored(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t)
	files := authority.Issue("first")
	s := listen(t, Config{TLS: serverTLS(t, files, tls.NoClientCert)}, serveFunc(echo))
	shown := func() string {
		conn := tls.Client(dial(t, s), trustAll())
		defer conn.Close()
		require.NoError(t, conn.Handshake())
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	early := overTLS(dial(t, s), trustAll())
	require.NoError(t, early.call(remoting.SendMessage, nil).Err())

	require.NoError(t, os.WriteFile(files.Key, []byte("half written"), 0o600))
	for end := time.Now().Add(certs.ReloadInterval * 3 / 2); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		require.Equal(t, "first", shown())
	}
	authority.Renew(files, "second")
	require.Eventually(t, func() bool { return shown() == "second" }, patience, 100*time.Millisecond)
	require.NoError(t, early.call(remoting.SendMessage, nil).Err())
}

func TestDetourServesOnlyWhatPasses(t *testing.T) {
	release := make(chan struct{})
	s := listen(t, Config{}, serveFunc(func(call Call, request *remoting.Frame) {
		Detour(call, request, func(request *remoting.Frame) error {
			switch string(request.Body) {
			case "bad":
				return errors.New("refused")
			case "slow":
				<-release
			}
			return nil
		}, serveFunc(echo))
	}))
	p := dial(t, s)
	p.send(request(remoting.SendMessage, 0, []byte("slow")))
	require.Equal(t, "good", string(p.call(remoting.SendMessage, []byte("good")).Body))
	require.ErrorContains(t, p.call(remoting.SendMessage, []byte("bad")).Err(), "refused")
	require.NoError(t, p.Close())
	eventually(t, "the connection is gone", func() bool { return s.connections() == 0 })
	close(release)
	requireBudgetsFree(t, s)
}

func FuzzBytesAfterAHandshakeRecordsFirst(f *testing.F) {
	f.Add([]byte("\x03\x01\x00\x04\x01\x00\x00\x00"))
	f.Add([]byte("\x03\x03\xff\xff"))
	s := listen(f, Config{TLS: selfSigned(f)}, serveFunc(echo))
	f.Fuzz(func(t *testing.T, rest []byte) {
		p := dial(t, s)
		_, _ = p.Write(append([]byte{0x16}, rest...)) // the server may hang up first
		_ = p.Conn.(*net.TCPConn).CloseWrite()
		_, err := io.Copy(io.Discard, p)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		requireBudgetsFree(t, s)
	})
}
