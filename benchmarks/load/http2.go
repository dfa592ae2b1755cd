package load

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// HTTP/2 starts with these, until the server's settings say otherwise.
	firstWindow, firstFrameSize, headerTableSize = 65_535, 16_384, 4096

	receiveWindow = 1 << 30 // so that the server never waits for the harness
	maxFrameSize  = 1<<24 - 1
	grpcPrefix    = 5 // before each gRPC message: a flag for compression, and the length
)

// exchange is one call: a stream of its own, with one message out and any number back.
type exchange struct {
	method    string
	staysOpen bool
	onReply   func(message []byte, now time.Duration) error
	onEnd     func(now time.Duration) error

	stream  uint32
	request []byte // with its prefix
	written int
	window  int
	reply   []byte // the start of a message that is still arriving
}

// multiplexer is the client's side of gRPC on a wire. It takes the place of grpc-go, whose goroutine and
// allocations for each call would cost as much as the server that is being measured.
type multiplexer struct {
	*wire
	input    *bufio.Reader
	output   bytes.Buffer
	framer   *http2.Framer
	block    bytes.Buffer
	packer   *hpack.Encoder
	unpacker *hpack.Decoder
	headers  func(method string) []hpack.HeaderField

	open       map[uint32]*exchange
	unsent     []*exchange // in order; they wait for a stream or for room in a window
	lastStream uint32
	outcome    struct{ status, text string } // from the header block that is being read
	blockEnds  bool                          // that block ends its stream

	window, streamWindow, frameSize, maxStreams int
	received                                    int // bytes since the server was last given room
}

func newMultiplexer(w *wire, headers func(method string) []hpack.HeaderField) *multiplexer {
	m := &multiplexer{
		wire: w, input: bufio.NewReaderSize(w.conn, 256<<10), headers: headers, open: map[uint32]*exchange{},
		window: firstWindow, streamWindow: firstWindow, frameSize: firstFrameSize, maxStreams: math.MaxInt32,
	}
	m.framer, m.packer = http2.NewFramer(&m.output, m.input), hpack.NewEncoder(&m.block)
	m.framer.SetReuseFrames()
	m.unpacker = hpack.NewDecoder(headerTableSize, func(field hpack.HeaderField) {
		switch field.Name {
		case "grpc-status":
			m.outcome.status = field.Value
		case "grpc-message":
			m.outcome.text = field.Value
		}
	})
	// The framer's writes go to a buffer, and cannot fail.
	m.output.WriteString(http2.ClientPreface)
	_ = m.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow}, http2.Setting{ID: http2.SettingMaxFrameSize, Val: maxFrameSize})
	_ = m.framer.WriteWindowUpdate(0, receiveWindow)
	return m
}

// start has the next round send the request. The exchange may be used again once it has ended.
func (m *multiplexer) start(e *exchange) {
	e.stream, e.written, e.reply = 0, 0, e.reply[:0]
	m.unsent = append(m.unsent, e)
}

// round sends what the server has room for, waits for a frame, and handles all that have come.
func (m *multiplexer) round() error {
	if err := m.extendDeadline(); err != nil {
		return err
	}
	if err := m.flush(); err != nil {
		return m.explain(err)
	}
	m.served, m.lastRefusal = false, nil
	var now time.Duration
	for now == 0 || m.input.Buffered() > 0 {
		frame, err := m.framer.ReadFrame()
		if err != nil {
			return m.explain(err)
		}
		now = m.now()
		if err := m.onFrame(frame, now); err != nil {
			return err
		}
	}
	return m.backOff(now)
}

func (m *multiplexer) flush() error {
	waiting := m.unsent[:0]
	for _, e := range m.unsent {
		if e.stream == 0 && len(m.open) < m.maxStreams && m.window > 0 {
			if err := m.openStream(e); err != nil {
				return err
			}
		}
		for e.stream != 0 && e.written < len(e.request) && min(m.window, e.window) > 0 {
			n := min(len(e.request)-e.written, m.window, e.window, m.frameSize)
			_ = m.framer.WriteData(e.stream, e.written+n == len(e.request) && !e.staysOpen, e.request[e.written:][:n])
			e.written, e.window, m.window = e.written+n, e.window-n, m.window-n
		}
		if e.written < len(e.request) {
			waiting = append(waiting, e)
		}
	}
	m.unsent = waiting
	_, err := m.output.WriteTo(m.conn)
	return err
}

func (m *multiplexer) openStream(e *exchange) error {
	m.lastStream = (m.lastStream + 1) | 1
	e.stream, e.window, m.open[m.lastStream] = m.lastStream, m.streamWindow, e
	m.block.Reset()
	for _, field := range m.headers(e.method) {
		_ = m.packer.WriteField(field)
	}
	return m.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: e.stream, BlockFragment: m.block.Bytes(), EndHeaders: true})
}

func (m *multiplexer) onFrame(frame http2.Frame, now time.Duration) error {
	e := m.open[frame.Header().StreamID]
	switch f := frame.(type) {
	case *http2.DataFrame:
		if m.received += int(f.Length); m.received > receiveWindow/2 {
			_ = m.framer.WriteWindowUpdate(0, uint32(m.received))
			m.received = 0
		}
		if e == nil {
			return errNoSuchCall
		}
		return e.onData(f.Data(), now)
	case *http2.HeadersFrame:
		m.blockEnds, m.outcome.status, m.outcome.text = f.StreamEnded(), "", ""
		return m.onHeaders(e, f.HeaderBlockFragment(), f.HeadersEnded(), now)
	case *http2.ContinuationFrame:
		return m.onHeaders(e, f.HeaderBlockFragment(), f.HeadersEnded(), now)
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			m.window += int(f.Increment)
		} else if e != nil {
			e.window += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return errors.Join(f.ForeachSetting(m.onSetting), m.framer.WriteSettingsAck())
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return m.framer.WritePing(true, f.Data)
		}
	case *http2.RSTStreamFrame:
		if e != nil {
			return fmt.Errorf("the server reset a call of %s with %s", e.method, f.ErrCode)
		}
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server ended the connection with %s: %.300q", f.ErrCode, f.DebugData())
	}
	return nil
}

var errNoSuchCall = errors.New("the server answered a call that was not waiting for an answer")

func (m *multiplexer) onSetting(s http2.Setting) error {
	switch s.ID {
	case http2.SettingInitialWindowSize:
		for _, e := range m.open {
			e.window += int(s.Val) - m.streamWindow
		}
		m.streamWindow = int(s.Val)
	case http2.SettingMaxFrameSize:
		m.frameSize = int(s.Val)
	case http2.SettingMaxConcurrentStreams:
		m.maxStreams = int(s.Val)
	case http2.SettingHeaderTableSize:
		m.packer.SetMaxDynamicTableSize(s.Val)
	}
	return s.Valid()
}

func (m *multiplexer) onHeaders(e *exchange, fragment []byte, complete bool, now time.Duration) error {
	if _, err := m.unpacker.Write(fragment); err != nil || !complete {
		return err
	}
	switch err := m.unpacker.Close(); {
	case err != nil || !m.blockEnds:
		return err
	case e == nil:
		return errNoSuchCall
	case m.outcome.status != "0":
		return fmt.Errorf("%s ended with gRPC status %.20q: %.300q", e.method, m.outcome.status, m.outcome.text)
	case e.written < len(e.request) || len(e.reply) > 0:
		return fmt.Errorf("%s ended in the middle of a message", e.method)
	}
	delete(m.open, e.stream)
	return e.onEnd(now)
}

func (e *exchange) onData(data []byte, now time.Duration) error {
	if len(e.reply) > 0 {
		e.reply = append(e.reply, data...)
		data = e.reply
	}
	for len(data) >= grpcPrefix {
		end := grpcPrefix + int(binary.BigEndian.Uint32(data[1:]))
		if end > len(data) {
			break
		}
		if err := e.onReply(data[grpcPrefix:end], now); err != nil {
			return err
		}
		data = data[end:]
	}
	if len(data) != len(e.reply) {
		e.reply = append(e.reply[:0], data...)
	}
	return nil
}
