package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// wire is a connection that one goroutine drives in rounds: write what is pending, read what has come.
// It closes when its context ends.
type wire struct {
	*run
	conn     net.Conn
	frames   *client.FrameReader
	encoder  remoting.Encoder
	signer   *signer
	pending  []byte
	patience time.Duration // for a response

	served       bool          // some request succeeded in this round
	lastRefusal  error         // set if one was refused in this round
	refusedSince time.Duration // 0 unless the latest rounds had only refusals
}

func (r *run) dial(ctx context.Context, addr string, patience time.Duration) (*wire, error) {
	dialling, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	conn, err := r.Dialer.Socket(dialling, addr)
	if err != nil {
		return nil, err
	}
	socket := conn
	if encrypted, is := conn.(*tls.Conn); is {
		socket = encrypted.NetConn() // the server would answer a goodbye, which a reader would take for it hanging up
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return &wire{run: r, conn: conn, frames: client.NewFrameReader(conn), signer: newSigner(r.Dialer.Credentials), patience: r.Timeout + patience}, nil
}

// begin starts a request, to be given fields and then ended.
func (w *wire) begin(code, opaque int32) *remoting.Encoder {
	fitsBinary := code == int32(int16(code))
	w.encoder.Begin(w.pending, remoting.Head{Code: code, Opaque: opaque, Binary: w.Binary && fitsBinary}, "")
	return &w.encoder
}

func (w *wire) end() {
	start := len(w.pending)
	w.addSignatureFields(&w.encoder)
	w.pending = w.encoder.End(0)
	w.signer.sign(w.pending[start:])
}

// refused is [run.refusal] for a response that came in a round.
func (w *wire) refused(what string, response *remoting.Frame) error {
	if w.lastRefusal == nil {
		w.lastRefusal = responseError(what, response)
	}
	return w.refusal(what, response)
}

// round sends the pending requests, waits for a response, and hands over all that have come.
func (w *wire) round(handle func(response *remoting.Frame, now time.Duration) error) error {
	if len(w.pending) > 0 {
		if _, err := w.conn.Write(w.pending); err != nil {
			return w.explain(err)
		}
		w.pending = w.pending[:0]
	}
	if err := w.extendDeadline(); err != nil {
		return err
	}
	w.served, w.lastRefusal = false, nil
	var now time.Duration
	for now == 0 || w.frames.Buffered() {
		frame, err := w.frames.Next()
		if err != nil {
			return w.explain(err)
		}
		if now == 0 {
			now = w.now()
		}
		if frame.IsResponse() {
			if err := handle(frame, now); err != nil {
				return err
			}
		}
	}
	return w.backOff(now)
}

func (w *wire) extendDeadline() error { return w.conn.SetDeadline(time.Now().Add(w.patience)) }

// backOff keeps the harness from spinning against a broker that refuses everything, and gives up in the end.
func (w *wire) backOff(now time.Duration) error {
	switch {
	case w.served:
		w.refusedSince = 0
	case w.lastRefusal == nil:
	case w.refusedSince == 0:
		w.refusedSince = now
	case now-w.refusedSince > w.Timeout:
		return fmt.Errorf("nothing but refusals for %s: %w", w.Timeout, w.lastRefusal)
	default:
		time.Sleep(time.Millisecond)
	}
	return nil
}

var errSilence = errors.New("a request got no answer")

func (w *wire) explain(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w from %s within %s", errSilence, w.conn.RemoteAddr(), w.patience.Round(time.Millisecond))
	}
	return fmt.Errorf("the connection to %s failed: %w", w.conn.RemoteAddr(), err)
}

func errUnasked(response *remoting.Frame) error {
	return fmt.Errorf("the broker answered request %d, which was not waiting for an answer", response.Opaque)
}
