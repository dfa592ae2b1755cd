package settings

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

func identityKeys() Section {
	return Section{"Identity", []Key{
		{
			Name: "brokerClusterName", Default: "DefaultCluster", Important: true, Commands: withBroker,
			Doc:   "The cluster that the broker belongs to",
			Value: label(func(c *Config) *string { return &c.BrokerClusterName }),
		},
		{
			Name: "brokerName", Default: "broker-a", Important: true, Commands: withBroker,
			Doc:   "The broker's name in routes. Give each broker its own",
			Value: label(func(c *Config) *string { return &c.BrokerName }),
		},
		{
			Name: "brokerPermission", Default: "6", Commands: withBroker,
			Doc:   "What clients may do: 6 read and write, 4 only read, 2 only write",
			Value: integer(func(c *Config) *int32 { return &c.BrokerPermission }, 0, 7),
		},
	}}
}

func nameServerKeys() Section {
	return Section{"Name server", []Key{
		{
			Name: "kvConfigPath", Important: true, Commands: withNameServer,
			Doc:   "File of the key-value settings. Unset, it is namesrv/kvConfig.json under storePathRootDir",
			Value: path(func(c *Config) *string { return &c.KVConfigPath }),
		},
		{
			Name: "orderMessageEnable", Default: "false", Commands: withNameServer,
			Doc:   "Add a topic's ORDER_TOPIC_CONFIG entry to its route",
			Value: boolean(func(c *Config) *bool { return &c.OrderMessageEnable }),
		},
	}}
}

func messageKeys() Section {
	return Section{"Topics, groups and messages", []Key{
		{
			Name: "autoCreateTopicEnable", Default: "true", Important: true, Commands: withBroker,
			Doc:   "Create a topic on its first send",
			Value: boolean(func(c *Config) *bool { return &c.AutoCreateTopicEnable }),
		},
		{
			Name: "autoCreateSubscriptionGroup", Default: "true", Important: true, Commands: withBroker,
			Doc:   "Create a consumer group on its first use",
			Value: boolean(func(c *Config) *bool { return &c.AutoCreateSubscriptionGroup }),
		},
		{
			Name: "defaultTopicQueueNums", Default: "8", Commands: withBroker,
			Doc:   "Most queues of a topic created by a send; the producer asks for its own number, usually 4",
			Value: integer(func(c *Config) *int32 { return &c.DefaultTopicQueueNums }, 1, 1024),
		},
		{
			Name: "maxMessageSize", Default: "4MiB", Commands: withBroker,
			Doc:   "Largest body of a message or batch",
			Value: size(func(c *Config) *int { return &c.MaxMessageSize }, 1, 15*humanize.MiByte),
		},
		{
			Name: "maxTransferCountOnMessageInMemory", Default: "32", Commands: withBroker,
			Doc:   "Most messages in the answer to a pull, whether they come from memory or from disk",
			Value: integer(func(c *Config) *int32 { return &c.MaxPullMessages }, 1, math.MaxInt32),
		},
		{
			Name: "messageDelayLevel", Default: "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h", Commands: withBroker,
			Doc:   "The delay of each level, from level 1",
			Value: durations(func(c *Config) *[]time.Duration { return &c.MessageDelayLevel }),
		},
		{
			Name: "timerMaxDelaySec", Default: "400d", Commands: withBroker,
			Doc:   "How far ahead a message may be scheduled",
			Value: duration(func(c *Config) *time.Duration { return &c.TimerMaxDelay }, time.Second, time.Second),
		},
		{
			Name: "transactionTimeOut", Default: "6s", Important: true, Commands: withBroker,
			Doc:   "Age at which an undecided transaction is first checked with its producer",
			Value: duration(func(c *Config) *time.Duration { return &c.TransactionTimeout }, time.Millisecond, 0),
		},
		{
			Name: "transactionCheckInterval", Default: "30s", Important: true, Commands: withBroker,
			Doc:   "Time between checks of an undecided transaction",
			Value: duration(func(c *Config) *time.Duration { return &c.TransactionCheckInterval }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "transactionCheckMax", Default: "15", Important: true, Commands: withBroker,
			Doc:   "Checks after which an undecided transaction is set aside",
			Value: integer(func(c *Config) *int { return &c.TransactionCheckMax }, 1, math.MaxInt32),
		},
		{
			Name: "traceOn", Default: "true", Commands: withBroker,
			Doc:   "Tell clients that have tracing enabled to record traces",
			Value: boolean(func(c *Config) *bool { return &c.TraceOn }),
		},
		{
			Name: "msgTraceTopicName", Default: "RMQ_SYS_TRACE_TOPIC", Commands: withBroker,
			Doc:   "The topic that holds traces",
			Value: label(func(c *Config) *string { return &c.MsgTraceTopicName }),
		},
	}}
}
