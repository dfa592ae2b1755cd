package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"github.com/rs/zerolog"
	"go.etcd.io/bbolt"

	"github.com/apogee-mq/apogee/cluster/ports"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/storage/disk"
)

// raftTimeout is short, since a needless change of leader moves no master and stops no write.
const raftTimeout = 300 * time.Millisecond

// Config is one member of the controller.
type Config struct {
	Network
	Self  string   // among Peers
	Peers []string // sorted
	Dir   string
	Log   zerolog.Logger
}

// Member is one of the controller's voters.
type Member struct {
	cfg      Config
	faults   zerolog.Logger // for what others can cause at any rate
	id       raft.ServerID
	ctx      context.Context
	cancel   func()
	workers  sync.WaitGroup
	listener *net.TCPListener
	stream   *stream
	client   *Client
	store    *raftboltdb.BoltStore
	raft     *raft.Raft
	groups   groups

	readyTerm atomic.Uint64 // in which this member leads and has applied all earlier decisions
	deciding  sync.Mutex    // from reading a group until its change is committed
	admitting atomic.Bool

	mu      sync.Mutex
	roster  roster
	waiting string // why the controller has not formed
}

// Start listens, and joins or forms the controller in the background.
func Start(cfg Config) (*Member, error) {
	m := &Member{
		cfg: cfg, client: NewClient(cfg.Network), groups: groups{byName: map[string]Group{}},
		faults: cfg.Log.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute}),
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	if err := m.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the controller: %w", err), m.Close())
	}
	m.workers.Go(m.accept)
	m.workers.Go(m.keepTime)
	m.workers.Go(m.seekMembership)
	m.workers.Go(m.lead)
	return m, nil
}

func (m *Member) open() error {
	_, port, err := splitPeer(m.cfg.Self)
	if err != nil {
		return err
	}
	if m.listener, err = ports.Bind(netip.AddrPortFrom(m.cfg.Local, uint16(port))); err != nil {
		return err
	}
	if err := m.openStore(); err != nil {
		return fmt.Errorf("%s: %w; if that directory is damaged, remove it, and the other peers fill it again", m.cfg.Dir, err)
	}
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Info, DisableTime: true, Output: debugWriter{m.cfg.Log}})
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(m.cfg.Dir, 2, logger)
	if err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.Logger, config.NoLegacyTelemetry, config.ShutdownOnRemove = m.id, logger, true, false
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	config.SnapshotThreshold, config.TrailingLogs = 1024, 1024

	m.stream = &stream{ctx: m.ctx, network: m.cfg.Network, id: m.id, accepted: make(chan net.Conn)}
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: m.stream, Logger: logger, MaxPool: 2, MaxRPCsInFlight: 1, Timeout: CallTimeout,
	})
	started := make(chan struct{})
	defer close(started)
	m.raft, err = raft.NewRaft(config, &m.groups, m.store, m.store, snapshots, insistent{transport, m.ctx, func(to raft.ServerID, term uint64) bool {
		<-started
		return m.raft.State() == raft.Leader && m.raft.CurrentTerm() == term && slices.Contains(m.voters(), to)
	}})
	if err != nil {
		return errors.Join(err, transport.Close())
	}
	return nil
}

func (m *Member) openStore() (err error) {
	if err := (disk.OS{}).MakeDir(m.cfg.Dir); err != nil {
		return err
	}
	if m.store, err = raftboltdb.New(raftboltdb.Options{Path: filepath.Join(m.cfg.Dir, "raft.db"), BoltOptions: &bbolt.Options{Timeout: time.Second}}); err != nil {
		return err
	}
	key := []byte("MemberID")
	id, err := m.store.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		id = []byte(m.cfg.Self + idSeparator + rand.Text())
		err = errors.Join(m.store.Set(key, id), disk.OS{}.SyncDir(m.cfg.Dir))
	}
	if m.id = raft.ServerID(id); err == nil && peerOf(m.id) != m.cfg.Self {
		return fmt.Errorf("it belongs to the peer %s, and this is %s", peerOf(m.id), m.cfg.Self)
	}
	return err
}

// Resign passes the leadership on, if this member has it, so that the others need not notice its absence first.
func (m *Member) Resign() {
	if m.raft.State() == raft.Leader {
		if err := m.raft.LeadershipTransfer().Error(); err != nil {
			m.cfg.Log.Debug().Err(err).Msg("no other member took over the controller")
		}
	}
}

// Close stops the member. It stays a voter.
func (m *Member) Close() (err error) {
	var stopped raft.Future
	if m.raft != nil {
		stopped = m.raft.Shutdown()
	}
	m.cancel()
	if m.listener != nil {
		err = m.listener.Close()
	}
	if stopped != nil {
		err = errors.Join(err, stopped.Error())
	}
	m.workers.Wait()
	m.client.Close()
	if m.store != nil {
		err = errors.Join(err, m.store.Close())
	}
	return err
}

func (m *Member) keepTime() {
	for last := time.Now(); wait.For(m.ctx, ReportInterval/2); {
		now := time.Now()
		m.mu.Lock()
		m.roster.advance(Step(now.Sub(last)))
		m.mu.Unlock()
		last = now
	}
}

// await is [raft.Future.Error], but ends with the member: Raft can drop a request that meets its shutdown.
func (m *Member) await(future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-m.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// debugWriter takes Raft's own log, which repeats itself many times a second while a member is down.
type debugWriter struct{ log zerolog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.log.Debug().Bytes("raft", line).Send()
	return len(line), nil
}
