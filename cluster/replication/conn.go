package replication

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/storage/commitlog"
)

// The link's timings and sizes.
const (
	// Heartbeat is the longest that either side of a stream stays silent.
	Heartbeat = 250 * time.Millisecond
	// LinkTimeout is how long one frame may take to come or go.
	LinkTimeout = 5 * time.Second
	// ChunkSize is the largest payload, other than a [Batch].
	ChunkSize = 1 << 20

	headSize = 32
	purpose  = "replication 1"
)

// Kind says what a frame is.
type Kind uint32

// The kinds of frame.
const (
	meeting  Kind = iota + 1 // a Hello or a Welcome
	Data                     // the log's bytes from Position, which may be none and need not be whole batches
	Ack                      // the follower has the log up to Position
	Snapshot                 // a piece of the snapshot
	Want                     // send the batch at Position
	Batch                    // the answer to that; empty if there is no intact one
	Damaged                  // the batch that the master sent for Position is not intact
)

// Head is a frame without its payload.
type Head struct {
	Kind     Kind
	Size     int
	Position int64
	// On Data: how far the log is committed, and where the master's log starts.
	Committed, Start int64
}

// Conn frames a connection between two replicas. One goroutine may read, and any number write.
type Conn struct {
	net.Conn
	reader *bufio.Reader
	in     [headSize]byte

	writing sync.Mutex
	out     [headSize]byte
	parts   [2][]byte
	pending net.Buffers
}

// Open authenticates a new connection.
func Open(conn net.Conn, side Side, secret string) (*Conn, error) {
	if err := Authenticate(conn, side, purpose, secret); err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, reader: bufio.NewReaderSize(conn, 16<<10)}, nil
}

// Send writes one frame.
func (c *Conn) Send(h Head, payload []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	be := binary.BigEndian
	be.PutUint32(c.out[0:], uint32(h.Kind))
	be.PutUint32(c.out[4:], uint32(len(payload)))
	be.PutUint64(c.out[8:], uint64(h.Position))
	be.PutUint64(c.out[16:], uint64(h.Committed))
	be.PutUint64(c.out[24:], uint64(h.Start))
	if err := c.SetWriteDeadline(time.Now().Add(LinkTimeout)); err != nil {
		return err
	}
	if c.pending = append(c.parts[:0], c.out[:]); len(payload) > 0 {
		c.pending = append(c.pending, payload)
	}
	_, err := c.pending.WriteTo(c.Conn)
	return err
}

// Receive reads one frame, and appends its payload to dst.
func (c *Conn) Receive(dst []byte) (Head, []byte, error) {
	if err := c.SetReadDeadline(time.Now().Add(LinkTimeout)); err != nil {
		return Head{}, dst, err
	}
	if _, err := io.ReadFull(c.reader, c.in[:]); err != nil {
		return Head{}, dst, err
	}
	be := binary.BigEndian
	h := Head{
		Kind: Kind(be.Uint32(c.in[0:])), Size: int(be.Uint32(c.in[4:])), Position: int64(be.Uint64(c.in[8:])),
		Committed: int64(be.Uint64(c.in[16:])), Start: int64(be.Uint64(c.in[24:])),
	}
	if h.Kind < meeting || h.Kind > Damaged || h.Position < 0 || h.Size > commitlog.MaxBatchSize || h.Size > ChunkSize && h.Kind != Batch {
		return h, dst, h.Unexpected()
	}
	filled := slices.Grow(dst, h.Size)[:len(dst)+h.Size]
	if _, err := io.ReadFull(c.reader, filled[len(dst):]); err != nil {
		return h, dst, err
	}
	return h, filled, nil
}

// Unexpected is the error for a frame that breaks the protocol.
func (h Head) Unexpected() error {
	return fmt.Errorf("the other replica sent an unexpected frame: kind %d, %d bytes, position %d", h.Kind, h.Size, h.Position)
}

// Say sends a [Hello] or a [Welcome].
func (c *Conn) Say(message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.Send(Head{Kind: meeting}, payload)
}

// Hear reads what the other side says.
func (c *Conn) Hear(message any) error {
	h, payload, err := c.Receive(nil)
	if err != nil {
		return err
	}
	if h.Kind != meeting {
		return h.Unexpected()
	}
	return json.Unmarshal(payload, message)
}
