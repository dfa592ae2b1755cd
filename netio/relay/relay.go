// Package relay lets any replica stand in for its master, since clients learn of a new one only every 30 seconds.
//
// A client's connection gets one of its own to the master, opened on first need, so the master sees each client as it
// would without the relay, and can call back. While there is no master, requests wait a little for one. Every request
// that waits holds its share of the server's budgets, which bounds the queues.
package relay

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/netio/client"
)

// Patience is how long a request waits for a master. Clients give a send three seconds.
const Patience = 2500 * time.Millisecond

// Mode is what becomes of the requests that are for a master.
type Mode uint8

// The modes. When a request cannot go to a master, a read is served here and a write is refused.
const (
	Wait Mode = iota
	Local
	Forward
	Refuse
)

// Target is where requests go.
type Target struct {
	Mode   Mode
	Master string // host:port, to forward to
	Epoch  uint32
	Cause  string // for a refusal, at once or after waiting
}

// route is a target, for as long as it is in force.
type route struct {
	Target
	ctx context.Context
	end func()
}

// Gate holds the target of all connections. It is safe for concurrent use.
type Gate struct {
	dialer     client.Dialer
	slaveReads bool
	staysHere  func(netip.AddrPort, *remoting.Frame) bool
	route      atomic.Pointer[route]
	setting    sync.Mutex
}

// NewGate starts with requests waiting. Requests keep their clients' signatures, so the dialer's credentials are unused.
// With slaveReads, a pull that commits no offset is served by the replica that it came to.
// staysHere names the requests from other processes that must not reach a master from this node's address.
func NewGate(dialer client.Dialer, slaveReads bool, staysHere func(netip.AddrPort, *remoting.Frame) bool) *Gate {
	g := &Gate{dialer: dialer, slaveReads: slaveReads, staysHere: staysHere}
	g.Set(Target{Mode: Wait, Cause: "this node has only just started"})
	return g
}

// Set changes the target. Requests in flight to a former one fail, or are tried again if they only read.
func (g *Gate) Set(target Target) {
	g.setting.Lock()
	defer g.setting.Unlock()
	former := g.route.Load()
	if former != nil && former.Target == target {
		return
	}
	next := &route{Target: target}
	next.ctx, next.end = context.WithCancel(context.Background())
	if g.route.Store(next); former != nil {
		former.end()
	}
}

// Target is the one in force.
func (g *Gate) Target() Target { return g.route.Load().Target }

// IsLocal tells whether this node serves the requests that are for a master.
func (g *Gate) IsLocal() bool { return g.route.Load().Mode == Local }

// Wrap puts the gate in front of a broker.
func (g *Gate) Wrap(local netio.Handler) netio.Handler { return handler{g, local} }

type handler struct {
	gate  *Gate
	local netio.Handler
}

func (h handler) Open(conn *netio.Conn) netio.Session {
	return &session{gate: h.gate, conn: conn, local: h.local.Open(conn)}
}

// kind is how a request is treated on a replica that is not master.
type kind uint8

const (
	ofThisNode kind = iota
	presence        // tells who the client is, which both this node and the master should know
	read            // may be repeated, and served by any replica
	write
)

func (g *Gate) kindOf(request *remoting.Frame) kind {
	switch request.Code {
	case remoting.SendMessageV2, remoting.SendMessage, remoting.SendBatchMessage, remoting.SendReplyMessage, remoting.SendReplyMessageV2,
		remoting.EndTransaction, remoting.RecallMessage, remoting.ConsumerSendBack, remoting.UpdateConsumerOffset,
		remoting.LockQueues, remoting.UnlockQueues, remoting.PopMessage, remoting.AckMessage, remoting.BatchAckMessage,
		remoting.ChangeInvisibleTime, remoting.Notification, remoting.ResetOffset, remoting.RelayGRPC,
		remoting.UpdateTopic, remoting.UpdateTopicList, remoting.UpdateGroup, remoting.UpdateGroupList:
		return write
	case remoting.PullMessage, remoting.LitePullMessage:
		const commits = 1
		if fields := request.Fields.Reader(); g.slaveReads && fields.Int32Or("sysFlag", 0)&commits == 0 {
			return ofThisNode
		}
		return read
	case remoting.QueryConsumerOffset, remoting.GetConsumerList, remoting.GetMaxOffset, remoting.QueryAssignment:
		return read
	case remoting.Heartbeat, remoting.UnregisterClient:
		return presence
	}
	return ofThisNode
}
