package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/hasync"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/netio/certs"
)

// newReplica returns nil for a broker that shares its log with none.
func (d *Daemon) newReplica() (*hasync.Replica, error) {
	cfg := &d.cfg
	role, err := cfg.FixedRole()
	if err != nil || role == settings.Standalone && d.control == nil {
		return nil, err
	}
	o := hasync.Options{
		Group: cfg.BrokerClusterName + "/" + cfg.BrokerName, Node: strconv.Itoa(cfg.BrokerID), SyncFlush: cfg.SyncFlush, From: d.peerSource(), Log: d.log,
		MaxGap: cfg.HAMaxGapNotInSync, SlaveTimeout: cfg.SlaveTimeout, FlushTimeout: cfg.SyncFlushTimeout,
	}
	switch {
	case d.control != nil && (role == settings.Slave || cfg.InSyncReplicas > 1):
		return nil, errors.New("automatic failover chooses the roles and the copies to wait for; remove brokerRole, brokerId and inSyncReplicas")
	case d.control != nil:
		o.Node, o.Controller = d.control.node, d.control.controller
	case role == settings.SyncMaster:
		o.Slaves = max(cfg.InSyncReplicas-1, 1)
	case role == settings.Slave:
		o.Slave = true
	}
	o.Secret, err = cfg.ClusterSecret()
	// RocketMQ's file for a single broker says ASYNC_MASTER too.
	if errors.Is(err, settings.ErrNoClusterSecret) && d.control == nil && role == settings.AsyncMaster && cfg.TotalReplicas == 1 {
		d.log.Warn().Err(err).Msg("this ASYNC_MASTER takes no slaves")
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	certs.WarnIfShared(cfg.ClusterSecretFile, "clusterSecretFile", d.log)
	return hasync.New(o), nil
}

// startReplica opens the port for followers, unless the broker can never have any, and takes up the role.
func (d *Daemon) startReplica(b *broker.Broker, s *standing) error {
	if d.cfg.BrokerRole != settings.Slave {
		port := d.cfg.HAListenPort
		if port == 0 && d.cfg.ListenPort != 0 {
			port = d.cfg.ListenPort + 1
		}
		bound, err := d.replica.Listen(d.bindAddr(port))
		if err != nil {
			return err
		}
		ip, err := netip.ParseAddr(d.cfg.BrokerIP2)
		if err != nil {
			ip = d.cfg.BrokerIP1
		}
		d.replicaAddr = netip.AddrPortFrom(ip, bound)
	}
	b.Journal.Observe(s)
	d.replica.Start(b.Journal, hasync.Hooks{FindMaster: s.findMaster, RoleChanged: s.roleChanged})
	return nil
}

// ReplicaAddr is where the broker listens for other replicas, or zero if it does not.
func (d *Daemon) ReplicaAddr() netip.AddrPort { return d.replicaAddr }

// replicaRouteAddr is what name servers tell slaves. It keeps a host name as it was given.
func (d *Daemon) replicaRouteAddr() string {
	if !d.replicaAddr.IsValid() {
		return ""
	}
	return net.JoinHostPort(cmp.Or(d.cfg.BrokerIP2, d.cfg.BrokerHostName, d.replicaAddr.Addr().String()), strconv.Itoa(int(d.replicaAddr.Port())))
}

// joinReplication adds what a replica needs to the broker's other features.
func (p *parts) joinReplication() error {
	hasync.Serve(p.front, p.replica)
	for i, carry := range p.carriers {
		p.carriers[i] = func(below int64) error {
			if p.broker.Journal.Store().Follower {
				return nil // it expires only what its master has emptied
			}
			return carry(below)
		}
	}
	if p.control == nil {
		return nil
	}
	return p.control.attach(p, controlled{p.replica, p})
}

// controlled implements [replica].
type controlled struct {
	*hasync.Replica
	parts *parts
}

func (c controlled) Addr() netip.AddrPort { return c.parts.replicaAddr }

// Yield first logs the offsets that are only in memory.
func (c controlled) Yield(ctx context.Context) (resume func(), err error) {
	saved := make(chan struct{})
	c.parts.broker.Offsets.Commit(func(error) { close(saved) })
	select {
	case <-saved: // if that failed, consumers get a second's messages again
	case <-ctx.Done():
	}
	return c.Replica.Yield(ctx)
}
