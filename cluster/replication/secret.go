package replication

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"time"
)

const (
	greeting         = "APGPEER1"
	nonceSize        = 32
	handshakeTimeout = 3 * time.Second
)

// Why a handshake fails.
var (
	ErrNotAPeer    = errors.New("the other side does not speak Apogee's peer protocol")
	ErrWrongSecret = errors.New("the other side has a different cluster secret, serves something else on that port, or is stopping")
)

// Side is one end of a connection.
type Side byte

// The sides.
const (
	Dialer   Side = 'D'
	Listener Side = 'L'
)

// Authenticate has both ends of a new connection prove that they know the secret, which may be empty, without
// sending it. purpose names the protocol that follows, so a proof for one port is worthless on another. The listener
// proves nothing to a dialer that has not. It takes three seconds at most, reads no byte beyond the handshake, and
// clears the connection's deadline. What follows is not encrypted.
func Authenticate(conn net.Conn, side Side, purpose, secret string) error {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	h := handshake{conn: conn, purpose: purpose, secret: secret}
	steps := []func() error{h.sendNonce, h.readNonce, h.prove(Dialer), h.verify(Listener)}
	if side == Listener {
		steps = []func() error{h.readNonce, h.sendNonce, h.verify(Dialer), h.prove(Listener)}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return conn.SetDeadline(time.Time{})
}

type handshake struct {
	conn            net.Conn
	purpose, secret string
	nonces          []byte // the dialer's, then the listener's
}

func (h *handshake) sendNonce() error {
	nonce := make([]byte, nonceSize)
	_, _ = rand.Read(nonce) // never fails
	h.nonces = append(h.nonces, nonce...)
	_, err := h.conn.Write(append([]byte(greeting), nonce...))
	return err
}

func (h *handshake) readNonce() error {
	hello := make([]byte, len(greeting)+nonceSize)
	if _, err := io.ReadFull(h.conn, hello); err != nil {
		return errors.Join(ErrNotAPeer, err)
	}
	nonce, ok := bytes.CutPrefix(hello, []byte(greeting))
	if !ok {
		return ErrNotAPeer
	}
	h.nonces = append(h.nonces, nonce...)
	return nil
}

func (h *handshake) proof(of Side) []byte {
	mac := hmac.New(sha256.New, []byte(h.secret))
	mac.Write(append(append([]byte{byte(of)}, h.nonces...), h.purpose...))
	return mac.Sum(nil)
}

func (h *handshake) prove(as Side) func() error {
	return func() error {
		_, err := h.conn.Write(h.proof(as))
		return err
	}
}

func (h *handshake) verify(other Side) func() error {
	return func() error {
		proof := make([]byte, sha256.Size)
		_, err := io.ReadFull(h.conn, proof)
		if errors.Is(err, io.EOF) && other == Listener || err == nil && !hmac.Equal(proof, h.proof(other)) {
			return ErrWrongSecret
		}
		return err
	}
}
