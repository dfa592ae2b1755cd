package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The values of brokerRole.
const (
	Standalone  = "STANDALONE"
	AsyncMaster = "ASYNC_MASTER"
	SyncMaster  = "SYNC_MASTER"
	Slave       = "SLAVE"
)

const usePeers = "remove it, and for Apogee's own automatic failover give every node the same peers=host1,host2,host3"

// MaxReplicas is the size of the largest group.
const MaxReplicas = 16

// Replication is how a broker shares its log.
type Replication struct {
	BrokerRole        string
	BrokerID          int
	BrokerIP2         string // empty to follow BrokerIP1
	HAListenPort      int    // 0 for one above the broker's
	HAMasterAddress   string
	TotalReplicas     int
	InSyncReplicas    int
	MinInSyncReplicas int // 0 if unset
	SlaveTimeout      time.Duration
	SyncFlushTimeout  time.Duration
	HAMaxGapNotInSync int64
	SlaveReadEnable   bool
	SlaveReadLag      int64
	ClusterSecretFile string
}

func replicationKeys() Section {
	return Section{"Replication", []Key{
		{
			Name: "brokerRole", Default: Standalone, Important: true, Commands: withBroker,
			Doc:   "A fixed role. SYNC_MASTER acknowledges a message once a slave has it too. STANDALONE takes no slaves",
			Value: oneOf(func(c *Config) *string { return &c.BrokerRole }, Standalone, AsyncMaster, SyncMaster, Slave),
		},
		{
			Name: "brokerId", Default: "0", Important: true, Commands: withBroker,
			Doc:   "0 for a master; each of its slaves has another number",
			Value: integer(func(c *Config) *int { return &c.BrokerID }, 0, math.MaxInt32),
		},
		{
			Name: "brokerIP2", Commands: withBroker,
			Doc:   "Address that other replicas are told to dial. Unset, it follows brokerIP1",
			Value: typed(func(c *Config) *string { return &c.BrokerIP2 }, "an IP address or a host name", parsePeerHost, verbatim),
		},
		{
			Name: "haListenPort", Default: "0", Commands: withBroker,
			Doc:   "The port for other replicas, on bindAddress. 0 is one above listenPort",
			Value: port(func(c *Config) *int { return &c.HAListenPort }),
		},
		{
			Name: "haMasterAddress", Commands: withBroker,
			Doc:   "Where a slave finds its master's haListenPort. Unset, it asks the name servers",
			Value: typed(func(c *Config) *string { return &c.HAMasterAddress }, "host:port, or a host for port 10912", parsePeerAddress, verbatim),
		},
		{
			Name: "totalReplicas", Default: "1", Commands: withBroker,
			Doc:   "Copies in the group, with the master. Above 1, inSyncReplicas may not exceed it",
			Value: integer(func(c *Config) *int { return &c.TotalReplicas }, 1, MaxReplicas),
		},
		{
			Name: "inSyncReplicas", Default: "1", Commands: withBroker,
			Doc:   "Copies, with its own, that a fixed master waits for. SYNC_MASTER waits for at least 2",
			Value: integer(func(c *Config) *int { return &c.InSyncReplicas }, 1, MaxReplicas),
		},
		{
			Name: "minInSyncReplicas", Default: "0", Commands: withBroker,
			Doc:   "Under automatic failover, the fewest copies with which a group takes writes. 0 means 2",
			Value: integer(func(c *Config) *int { return &c.MinInSyncReplicas }, 0, MaxReplicas),
		},
		{
			Name: "slaveTimeout", Default: "3s", Commands: withBroker,
			Doc:   "How long a fixed master waits for its slaves before it answers FLUSH_SLAVE_TIMEOUT",
			Value: duration(func(c *Config) *time.Duration { return &c.SlaveTimeout }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "syncFlushTimeout", Default: "5s", Commands: withBroker,
			Doc:   "How long a master with a brokerRole waits for its own disk before it answers FLUSH_DISK_TIMEOUT",
			Value: duration(func(c *Config) *time.Duration { return &c.SyncFlushTimeout }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "haMaxGapNotInSync", Alias: "haSlaveFallbehindMax", Default: "256MiB", Commands: withBroker,
			Doc:   "A slave that is further behind counts as absent, so a fixed master answers SLAVE_NOT_AVAILABLE at once",
			Value: size(func(c *Config) *int64 { return &c.HAMaxGapNotInSync }, 0, humanize.PiByte),
		},
		{
			Name: "slaveReadEnable", Default: "false", Commands: withBroker,
			Doc:   "Send consumers that are far behind to a slave",
			Value: boolean(func(c *Config) *bool { return &c.SlaveReadEnable }),
		},
		{
			Name: "slaveReadLag", Default: "4GiB", Commands: withBroker,
			Doc:   "How far back in the log a consumer must read for slaveReadEnable to apply",
			Value: size(func(c *Config) *int64 { return &c.SlaveReadLag }, 0, humanize.PiByte),
		},
		{
			Name: "clusterSecretFile", Commands: everyCommand,
			Doc:   "File with the secret that replicas and peers prove to each other. They need one to listen beyond loopback",
			Value: optional(path(func(c *Config) *string { return &c.ClusterSecretFile })),
		},
		guard("asyncLearner", "a replica that never counts as a copy", "false"),
		guard("duplicationEnable", "a log that another program writes", "false"),
		guard("allAckInSyncStateSet", "a fixed master that waits for every slave", "false"),
		advise(guard("enableDLegerCommitLog", "failover by DLedger", "false"), usePeers),
		advise(guard("enableControllerMode", "failover by RocketMQ's controller", "false"), usePeers),
		advise(guard("enableControllerInNamesrv", "failover by RocketMQ's controller", "false"), usePeers),
		guard("enableSlaveActingMaster", "a replica that stands in for its master", "false"),
		guard("supportActingMaster", "a replica that stands in for its master", "false"),
	}}
}

// optional lets a key be left empty.
func optional(v Value) Value {
	parse := v.parse
	v.parse = func(c *Config, text string) error {
		if text == "" {
			return nil
		}
		return parse(c, text)
	}
	return v
}

func parsePeerHost(text string) (string, error) {
	if ip, err := netip.ParseAddr(text); text != "" && (ip.IsUnspecified() || err != nil && !isHostName(text)) {
		return "", errNotAllowed
	}
	return text, nil
}

func parsePeerAddress(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	if host, err := parsePeerHost(text); err == nil {
		return net.JoinHostPort(host, "10912"), nil
	}
	if addrs, err := ParseNameServers(text); err != nil || len(addrs) != 1 || addrs[0] != text {
		return "", errNotAllowed
	}
	return text, nil
}

// FixedRole is the broker's role, with what the other keys imply.
func (r Replication) FixedRole() (string, error) {
	role := r.BrokerRole
	if r.InSyncReplicas > 1 && role != Slave {
		role = SyncMaster
	} else if role == Standalone && (r.TotalReplicas > 1 || r.HAListenPort != 0) {
		role = AsyncMaster
	}
	switch {
	case role == Slave && r.BrokerID == 0:
		return "", errors.New("brokerRole=SLAVE needs a brokerId above 0")
	case role != Slave && r.BrokerID != 0:
		return "", fmt.Errorf("brokerId=%d is a slave's; add brokerRole=SLAVE, or set brokerId=0", r.BrokerID)
	case r.TotalReplicas > 1 && r.InSyncReplicas > r.TotalReplicas:
		return "", fmt.Errorf("inSyncReplicas=%d is more than totalReplicas=%d", r.InSyncReplicas, r.TotalReplicas)
	}
	return role, nil
}

// ErrNoClusterSecret means that a port for peers would be open to anyone.
var ErrNoClusterSecret = errors.New("replicas that listen beyond loopback must prove a secret to each other: " +
	"put the same 16 or more random characters in a file on each, and set clusterSecretFile")

// ClusterSecret reads what peers prove to each other. Only on loopback may there be none.
func (c *Config) ClusterSecret() (string, error) {
	const shortest = 16
	if c.ClusterSecretFile == "" {
		if c.BindAddress.IsLoopback() {
			return "", nil
		}
		return "", ErrNoClusterSecret
	}
	data, err := os.ReadFile(c.ClusterSecretFile)
	if err != nil {
		return "", fmt.Errorf("clusterSecretFile: %w", err)
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if len(secret) < shortest {
		return "", fmt.Errorf("clusterSecretFile: %s holds fewer than %d characters", c.ClusterSecretFile, shortest)
	}
	return secret, nil
}
