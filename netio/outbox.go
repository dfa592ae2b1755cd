package netio

import (
	"slices"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"
	"golang.org/x/sys/unix"
)

const (
	minChunkSize = 4 << 10 // a smaller body is cheaper to copy than to write as a vector of its own
	maxChunkSize = 256 << 10
	maxVectors   = 1024 // gnet closes the connection on more

	// deafAfter is how long a socket must have taken nothing before it is closed to make room for a reservation.
	deafAfter = 250 * time.Millisecond
)

// outbox holds a connection's replies from any goroutine until its event loop writes them all at once.
type outbox struct {
	chunks   [][]byte // pooled
	reserved int64
	unsent   int64 // in chunks, or in gnet's buffer

	// gnet does not tell when it has drained its buffer, so these are what the loop last saw.
	backlog  int64
	movedAt  time.Duration
	stuckFor time.Duration
}

func (o *outbox) copyIn(b []byte) {
	size := minChunkSize
	if n := len(o.chunks); n > 0 {
		last := o.chunks[n-1]
		room := min(cap(last)-len(last), len(b))
		o.chunks[n-1], b = append(last, b[:room]...), b[room:]
		size = min(2*cap(last), maxChunkSize)
	}
	if len(b) > 0 {
		o.chunks = append(o.chunks, append(byteslice.Get(max(size, len(b)))[:0], b...))
	}
}

func (o *outbox) adopt(pooled []byte) {
	if len(pooled) >= minChunkSize {
		o.chunks = append(o.chunks, pooled)
		return
	}
	o.copyIn(pooled)
	byteslice.Put(pooled)
}

// post queues bytes to copy and then a pooled buffer, and gives back charges and reserved bytes.
func (c *Conn) post(copied, pooled []byte, done charges, reserved int64) {
	c.mu.Lock()
	c.book(done, -1)
	c.addReserved(-reserved)
	if len(copied) > 0 && done[sends] > 0 && c.server.requests[sends].used.Load() == 0 {
		copied = c.writeAhead(copied)
	}
	size := int64(len(copied) + len(pooled))
	if size == 0 || c.Closed() {
		c.mu.Unlock()
		byteslice.Put(pooled)
		return
	}
	c.outbox.copyIn(copied)
	c.outbox.adopt(pooled)
	c.addUnsent(size)
	own := c.outbox.unsent
	c.unlockAndWake()

	// Reservations stop at the budget. Replies made without one get this much more.
	switch replies := &c.server.replies; {
	case own > replies.limit:
		c.closeFor(faultNotReading)
	case replies.used.Load() > replies.limit+MinBufferBudget:
		c.server.closeWorstReader(0)
	}
}

// writeAhead spares the answer to the server's only open send the wait for a sleeping loop: no other could share its
// write. It returns what is left for the outbox. The caller holds c.mu, so the descriptor stays open.
func (c *Conn) writeAhead(b []byte) (rest []byte) {
	if c.attended || c.outbox.unsent > 0 || c.Closed() || c.tunnel != nil {
		return b
	}
	n, err := unix.Write(c.socket.Fd(), b)
	if err != nil {
		return b // the loop will meet the same error
	}
	c.activeAt = c.server.now()
	return b[n:]
}

// reserve also tells whether the connection holds so little that others should make room for it.
func (c *Conn) reserve(bytes int64) (reserved, modest bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	replies, own := &c.server.replies, c.outbox.reserved+c.outbox.unsent
	if c.Closed() {
		return false, false
	}
	if !replies.admits(own, replies.used.Load(), bytes) {
		return false, replies.admits(own, replies.limit/4*3, 1)
	}
	c.addReserved(bytes)
	return true, true
}

// addReserved and addUnsent keep the reply budget in step with the outbox. The caller holds c.mu.
func (c *Conn) addReserved(bytes int64) {
	if bytes != 0 && !c.writtenOff {
		c.outbox.reserved += bytes
		c.server.replies.used.Add(bytes)
	}
}

func (c *Conn) addUnsent(bytes int64) {
	if bytes != 0 && !c.Closed() {
		c.outbox.unsent += bytes
		c.server.replies.used.Add(bytes)
	}
}

// write hands c.writing to the socket. gnet copies whatever the socket does not take.
func (c *Conn) write(now time.Duration) {
	chunks, size := c.writing, 0
	for group := range slices.Chunk(chunks, maxVectors) {
		c.vectors = append(c.vectors[:0], group...) // gnet reslices what it is given
		n, err := c.socket.Writev(c.vectors)
		clear(c.vectors)
		if err != nil {
			break
		}
		size += n
	}
	c.writing = recycle(chunks)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.activeAt = now
	c.observeBacklog(int64(size), now)
}

// observeBacklog accounts for what the socket has taken. It runs on the loop, under c.mu.
func (c *Conn) observeBacklog(added int64, now time.Duration) {
	o := &c.outbox
	backlog := int64(c.socket.OutboundBuffered())
	sent := o.backlog + added - backlog
	c.addUnsent(-sent)
	if sent > 0 || o.backlog == 0 {
		o.movedAt = now
	}
	if backlog > 0 && o.backlog == 0 {
		c.server.watchClosely()
	}
	o.backlog, o.stuckFor = backlog, now-o.movedAt
}

func recycle(chunks [][]byte) [][]byte {
	for _, chunk := range chunks {
		byteslice.Put(chunk)
	}
	clear(chunks)
	return chunks[:0]
}
