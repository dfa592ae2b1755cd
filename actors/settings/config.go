// Package settings holds the daemon's configuration, and the one table of keys that fills and prints it.
package settings

import (
	"net/netip"
	"time"
)

// Config is every setting of a daemon.
type Config struct {
	// Listening. A port of 0 picks a free one.
	BindAddress       netip.Addr
	AllowAnonymous    bool
	NamesrvListenPort int
	ListenPort        int        // the broker also listens two below it
	BrokerIP1         netip.Addr // what routes and message ids tell clients to dial
	BrokerHostName    string     // what BrokerIP1 was resolved from, if the user gave a name
	NamesrvAddr       []string   // name servers to register with, besides the one in the process

	// Identity.
	BrokerClusterName string
	BrokerName        string
	BrokerPermission  int32

	// Name server.
	KVConfigPath       string
	OrderMessageEnable bool

	// Store.
	StorePathRootDir        string
	SyncFlush               bool
	FlushInterval           time.Duration // between syncs when SyncFlush is off
	MappedFileSizeCommitLog int64
	FileReservedTime        time.Duration
	DeleteWhen              []int // hours of the day at which expired segments go; empty for any hour
	MaxStoreSize            int64 // 0 for no cap
	DiskReserve             int64 // bytes held back for a full disk
	CleanFileForciblyEnable bool

	// Topics, groups and messages.
	AutoCreateTopicEnable       bool
	AutoCreateSubscriptionGroup bool
	DefaultTopicQueueNums       int32
	MaxMessageSize              int
	MaxPullMessages             int32
	MessageDelayLevel           []time.Duration
	TimerMaxDelay               time.Duration
	TransactionTimeout          time.Duration
	TransactionCheckInterval    time.Duration
	TransactionCheckMax         int
	TraceOn                     bool
	MsgTraceTopicName           string

	// Pop.
	PullByDefault           bool
	DefaultPopShareQueueNum int32
	PriorityOrderAsc        bool

	// Limits.
	MaxTopics        int
	MaxQueues        int // over all topics
	MaxGroups        int
	MaxConnections   int
	MaxInFlightBytes int64
	ClientExpiry     time.Duration // without a heartbeat
	IdleTimeout      time.Duration // of a connection

	Lite
	Replication
	Failover
	Access
	Operations
	GRPC
	Alerts

	EnableFaultInjection bool
	LogLevel             string
}
