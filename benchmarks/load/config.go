package load

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// Config shapes a run. Start from [Defaults].
type Config struct {
	NameServers []string
	GRPC        string        // host:port of the same cluster, for the scenarios over gRPC
	Dialer      client.Dialer // credentials and TLS
	Protection  Protection    // for a daemon of the harness's own, in place of Dialer

	Size        int // of a body
	Connections int // to each broker
	InFlight    int // requests on each connection
	Batch       int // messages in each request
	Topics      int
	Queues      int // of each topic on each broker
	Groups      int // that each read every message
	Rate        int // messages a second, in the scenarios that are paced
	Binary      bool
	Varied      bool // sizes around Size, many properties, non-ASCII keys, and most sends to a few queues

	// Kept names a group and topics that later runs use again, for a broker that is slow to make and delete them.
	Kept string

	// Sending ends at whichever limit comes first. With neither, the scenario's own limits hold.
	Duration time.Duration
	Count    int64

	Delay     time.Duration // of a timer
	Invisible time.Duration // of a popped message in pop-latency
	Timeout   time.Duration // of silence, or of nothing but refusals
	Chaos     bool

	ServerUsage func() (launch.Usage, error)       // optional
	Progress    func(phase string, messages int64) // optional; called ten times a second
	Filled      func() error                       // optional; called between storing a backlog and reading it
}

// Defaults is 1 KiB bodies on 4 connections with 256 requests in flight on each.
func Defaults() Config {
	return Config{
		Size: 1024, Connections: 4, InFlight: 256, Batch: 1, Topics: 1, Queues: 16, Groups: 1, Rate: 5000,
		Delay: 2 * time.Second, Invisible: 3 * time.Second, Timeout: 10 * time.Second,
	}
}

// storedOverhead is roughly what a broker stores with each body.
const storedOverhead = 256

// Check tells whether the scenario can run with these settings.
func (c *Config) Check(s Scenario) error {
	const maxRequestBytes = remoting.MaxFrameSize - 4096
	for _, setting := range []struct {
		name               string
		value, least, most int
	}{
		{"size", c.Size, minBodySize, maxRequestBytes},
		{"connections", c.Connections, 1, 50_000},
		{"in-flight", c.InFlight, 1, 65_536},
		{"batch", c.Batch, 1, 10_000},
		{"topics", c.Topics, 1, 100_000},
		{"queues", c.Queues, 1, 10_000},
		{"groups", c.Groups, 1, 10_000},
		{"rate", c.Rate, 1, 10_000_000},
	} {
		if setting.value < setting.least || setting.value > setting.most {
			return fmt.Errorf("%s must be from %d to %d, not %d", setting.name, setting.least, setting.most, setting.value)
		}
	}
	switch {
	case c.Duration < 0 || c.Count < 0:
		return errors.New("duration and count cannot be negative")
	case c.Delay <= 0 || c.Invisible <= 0 || c.Timeout <= 0:
		return errors.New("delay, invisible and timeout must be above zero")
	case c.Topics*c.Queues > 1_000_000:
		return fmt.Errorf("%d topics of %d queues are over the limit of a million queues", c.Topics, c.Queues)
	case c.Topics*c.Queues*c.Groups > 1_000_000:
		return fmt.Errorf("%d groups on %d queues are over the limit of a million readers", c.Groups, c.Topics*c.Queues)
	case c.Groups > 1 && !s.takesGroups:
		return fmt.Errorf("%s has one group; consume and latency take more", s.Name)
	case c.Batch > 1 && c.Batch*(c.Size+storedOverhead) > maxRequestBytes:
		return fmt.Errorf("a batch of %d bodies of %d bytes does not fit in a frame of 16 MiB", c.Batch, c.Size)
	case c.Varied && c.Size*c.Batch > maxVariedSize:
		return fmt.Errorf("varied sends may have at most %d bytes on average", maxVariedSize)
	case s.OverGRPC && len(c.NameServers) > 0 && c.GRPC == "":
		return fmt.Errorf("%s needs the cluster's gRPC endpoint, such as --grpc 127.0.0.1:8081", s.Name)
	case s.sendsOverGRPC() && (c.Batch > 1 || c.Varied):
		return fmt.Errorf("%s sends one message of one size in each call, so it takes neither batch nor varied", s.Name)
	case c.Batch > 1 && s.kind != plain:
		return fmt.Errorf("%s cannot use batches: the protocol has none for its messages", s.Name)
	}
	return nil
}
