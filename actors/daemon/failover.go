package daemon

import (
	"cmp"
	"context"
	"hash/crc32"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/failover"
	"github.com/apogee-mq/apogee/actors/grpcfront"
	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/certs"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/relay"
)

const defaultMinInSync = 2

// clusterNode is this daemon's part in automatic failover.
type clusterNode struct {
	*Daemon
	network controller.Network
	gate    *relay.Gate
	member  *controller.Member // nil unless this node is one of the peers
	node    atomic.Pointer[failover.Node]
}

// openFailover returns nil unless a controller chooses this broker's role.
func (d *Daemon) openFailover() (*control, error) {
	if len(d.cfg.Peers) == 0 {
		return nil, nil
	}
	c, err := d.newClusterNode()
	if err != nil {
		return nil, err
	}
	c.gate = relay.NewGate(client.Dialer{Via: d.dialer().Via}, d.cfg.SlaveReadEnable, func(from netip.AddrPort, request *remoting.Frame) bool {
		return grpcfront.DependsOnAddress(d.security.guard, from, request)
	})
	d.brokerAddr = netip.AddrPortFrom(d.cfg.BrokerIP1, uint16(d.cfg.ListenPort))
	return &control{
		node: d.routeAddr(), controller: c, slaveID: c.slaveID(), nameServers: c.withOwnNameServers(d.cfg.Peers),
		wrap: c.gate.Wrap, isMaster: c.gate.IsLocal, attach: c.attach, leave: c.leave, target: c.gate.Target,
		status: func(ctx context.Context) (remoting.ClusterStatus, error) { return c.node.Load().Status(ctx) },
	}, nil
}

// startWitness makes a name server alone one of the controller's members, if it has peers.
func (d *Daemon) startWitness() error {
	if len(d.cfg.Peers) == 0 {
		return nil
	}
	c, err := d.newClusterNode()
	if err != nil {
		return err
	}
	certs.WarnIfShared(d.cfg.ClusterSecretFile, "clusterSecretFile", d.log)
	return c.startMember()
}

// peerSource is the address that connections to other nodes leave from, if it matters.
func (d *Daemon) peerSource() netip.Addr {
	if len(d.cfg.Peers) == 0 {
		return netip.Addr{}
	}
	return d.cfg.BindAddress
}

func (d *Daemon) newClusterNode() (*clusterNode, error) {
	secret, err := d.cfg.ClusterSecret()
	return &clusterNode{Daemon: d, network: controller.Network{Local: d.cfg.BindAddress, Secret: secret}}, err
}

func (c *clusterNode) startMember() (err error) {
	if c.cfg.Peer == "" {
		c.log.Info().Msg("this node is not one of the peers, so it joins their cluster without a vote")
		return nil
	}
	if c.member, err = controller.Start(controller.Config{
		Network: c.network, Self: c.cfg.Peer, Peers: c.cfg.Peers, Dir: filepath.Join(c.cfg.StorePathRootDir, "controller"), Log: c.log,
	}); err != nil {
		return err
	}
	c.onClose(func() error {
		c.member.Resign()
		return c.member.Close()
	})
	return nil
}

// attach starts the member only now that the store is open, so a new cluster hears of every log before it elects.
func (c *clusterNode) attach(p *parts, r replica) error {
	if err := c.startMember(); err != nil {
		return err
	}
	node := failover.Start(c.tree, failover.Config{
		Network: c.network, Peers: c.cfg.Peers, Replica: r, Point: c.point, Log: c.log,
		NameServers: func(addrs []string) bool { return p.routes.setNameServers(c.withOwnNameServers(addrs)) },
		Identity: controller.Report{
			Node: c.routeAddr(), Group: c.cfg.BrokerName, ReplicaAddr: c.replicaRouteAddr(), NameServer: c.ownNameServer(),
			MinInSync: cmp.Or(c.cfg.MinInSyncReplicas, defaultMinInSync),
		},
	})
	c.node.Store(node)
	node.Serve(p.front)
	c.onClose(always(node.Close))
	return nil
}

func (c *clusterNode) point(target relay.Target) {
	c.gate.Set(target)
	if c.registry != nil {
		c.registry.SetCutOff(target.Mode == relay.Refuse)
	}
}

// leave ends the relaying too, since a pull that the master holds would hold up the server's drain.
func (c *clusterNode) leave() {
	node := c.node.Load()
	node.Leave()
	node.Close()
}

// ProposeInSync implements [replication.Controller]. The replica has no role before the node has started.
func (c *clusterNode) ProposeInSync(ctx context.Context, epoch uint32, version uint64, inSync []string) (replication.Assignment, error) {
	return c.node.Load().ProposeInSync(ctx, epoch, version, inSync)
}

func (c *clusterNode) slaveID() int64 {
	if at := slices.Index(c.cfg.Peers, c.cfg.Peer); at >= 0 {
		return int64(at + 1)
	}
	return 100 + int64(crc32.ChecksumIEEE([]byte(c.routeAddr()))%9900)
}

// ownNameServer is empty for a broker alone.
func (c *clusterNode) ownNameServer() string {
	if c.cfg.Peer != "" || !c.namesrvAddr.IsValid() {
		return c.cfg.Peer
	}
	host, _, _ := net.SplitHostPort(c.routeAddr())
	return net.JoinHostPort(host, strconv.Itoa(c.cfg.NamesrvListenPort))
}

func (c *clusterNode) withOwnNameServers(addrs []string) []string {
	return slices.Concat(addrs, c.cfg.NamesrvAddr)
}
