package daemon

import (
	"context"
	"net/netip"

	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/relay"
)

// control is how a controller takes charge of this broker's role. Every field but nameServers must be set.
//
// The daemon registers the broker by itself: with id 0 and the epoch as the data version's stateVersion while it is a
// serving master, and otherwise with slaveID. It stores the built-in topics when the broker starts serving.
type control struct {
	node        string // this replica's name in assignments
	controller  replication.Controller
	slaveID     int64    // above 0, and unique in the group
	nameServers []string // to register with, in place of the usual ones

	// wrap stands between the clients and the broker.
	wrap func(netio.Handler) netio.Handler
	// isMaster tells whether wrap lets writes through to this broker now.
	isMaster func() bool
	// attach is called once the replica exists, idle, and before the broker listens. It may add request handlers to
	// p.front, start what calls the replica, and use p.onClose. It must not wait for an election.
	attach func(p *parts, r replica) error
	// leave is the first thing that Close does, while everything still runs.
	leave func()
	// target is where writes go now, and status what the controller knows, once attach has returned.
	target func() relay.Target
	status func(context.Context) (remoting.ClusterStatus, error)
}

// replica is the broker's copy of the log, as a controller sees it. It is safe for concurrent use.
type replica interface {
	// Assign makes the replica master if the assignment names it, a follower if it names another, and otherwise idle.
	// It does not block, and may be repeated. One that is older than the last is ignored; one with the same epoch and
	// version may only clear or restore Master. The role changes a moment later, through a recovery of the store.
	Assign(replication.Assignment)
	// Status does not wait for the disk or the network.
	Status() replication.Status
	// Changed yields after Status's Role, Epoch, Serving, NeedsEpoch or Suspect has changed. It has one reader.
	Changed() <-chan struct{}
	// Yield has a serving master refuse writes, and returns once all that it wrote is committed, and so on every member
	// of the in-sync set. The refusal lasts until the next epoch or until resume is called. On an error it is lifted.
	Yield(ctx context.Context) (resume func(), err error)
	// Addr is where the replica listens for followers: brokerIP2 and haListenPort.
	Addr() netip.AddrPort
}
