package netio

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// What a [Config] gets for a zero.
const (
	DefaultMaxConnections   = 20_000
	DefaultMaxInFlightBytes = 96 << 20
	DefaultMaxBodySize      = 4 << 20
	DefaultIdleTimeout      = 120 * time.Second
	DefaultStallTimeout     = 30 * time.Second
)

// Limits that no setting changes.
const (
	// MinRequestCharge is the least that a send or a pull counts for in its budget.
	MinRequestCharge = 512
	// MinControlCharge is the same for any other request, which may take a goroutine.
	MinControlCharge = 2 << 10
	// MinBufferBudget is the least room for unfinished frames, and for unsent replies.
	MinBufferBudget = 2 * remoting.MaxFrameSize
	// SpareDescriptors are kept from connections for the rest of the process, or a quarter of all if that is fewer.
	SpareDescriptors = 256
	// HandshakeTimeout bounds a whole TLS handshake, unless the stall timeout is shorter.
	HandshakeTimeout = 10 * time.Second
	// ShortPatience replaces the stall timeout for a connection that is to be refused anyway, and
	// for any that stalls while the budget that it uses is short.
	ShortPatience = time.Second
)

// Config is the limits of a [Server].
type Config struct {
	MaxConnections int
	// MaxInFlightBytes is the budget for sends. Pulls get as much again, other requests a third of it,
	// unfinished frames two thirds, and unsent replies half.
	MaxInFlightBytes int64
	MaxBodySize      int           // of a send
	IdleTimeout      time.Duration // with no traffic and no call in flight
	StallTimeout     time.Duration // in the middle of a frame, or with replies that the peer does not read
	TLS              TLS
	GRPCAdvice       string // where a gRPC client that dials here should go, for the log
	Log              zerolog.Logger
	// Failed, if set, hears of each call that fails. It must not block.
	Failed func(client netip.AddrPort, code int32, err error)
}

func (c Config) withDefaults() Config {
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.MaxInFlightBytes = cmp.Or(c.MaxInFlightBytes, DefaultMaxInFlightBytes)
	c.MaxBodySize = cmp.Or(c.MaxBodySize, DefaultMaxBodySize)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, DefaultIdleTimeout)
	c.StallTimeout = cmp.Or(c.StallTimeout, DefaultStallTimeout)
	return c
}

func (s *Server) sizeBudgets() {
	bytes := s.cfg.MaxInFlightBytes
	s.requests[sends].open("sends", bytes)
	s.requests[pulls].open("pulls", bytes)
	s.requests[control].open("control requests", bytes/3)
	s.replies.limit = max(bytes/2, MinBufferBudget)
	s.unfinished.limit = max(bytes/3*2, MinBufferBudget)
}
