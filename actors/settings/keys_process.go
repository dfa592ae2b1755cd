package settings

import (
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

func limitKeys() Section {
	return Section{"Limits", []Key{
		{
			Name: "maxTopics", Default: "200000", Commands: withBroker,
			Doc:   "Most topics",
			Value: integer(func(c *Config) *int { return &c.MaxTopics }, 1, math.MaxInt32),
		},
		{
			Name: "maxQueues", Default: "2000000", Commands: withBroker,
			Doc:   "Most queues, over all topics",
			Value: integer(func(c *Config) *int { return &c.MaxQueues }, 1, math.MaxInt32),
		},
		{
			Name: "maxGroups", Default: "100000", Commands: withBroker,
			Doc:   "Most consumer groups",
			Value: integer(func(c *Config) *int { return &c.MaxGroups }, 1, math.MaxInt32),
		},
		{
			Name: "maxConnections", Default: "50000", Commands: everyCommand,
			Doc:   "Most open connections",
			Value: integer(func(c *Config) *int { return &c.MaxConnections }, 1, math.MaxInt32),
		},
		{
			Name: "maxInFlightBytes", Default: "96MiB", Commands: everyCommand,
			Doc:   "Memory for sends in progress; past it, clients are told that the broker is busy. The budgets of other requests scale with it",
			Value: size(func(c *Config) *int64 { return &c.MaxInFlightBytes }, humanize.MiByte, humanize.TiByte),
		},
		{
			Name: "channelExpiredTimeout", Default: "120s", Commands: withBroker,
			Doc:   "Time without a heartbeat after which a client leaves its groups",
			Value: duration(func(c *Config) *time.Duration { return &c.ClientExpiry }, time.Millisecond, 100*time.Millisecond),
		},
		{
			Name: "serverChannelMaxIdleTimeSeconds", Default: "120s", Commands: everyCommand,
			Doc:   "Time without traffic after which a connection is closed",
			Value: duration(func(c *Config) *time.Duration { return &c.IdleTimeout }, time.Second, 100*time.Millisecond),
		},
	}}
}

func diagnosticKeys() Section {
	return Section{"Diagnostics", []Key{
		{
			Name: "logLevel", Default: "info", Commands: everyCommand,
			Doc:   "Least severity that is logged",
			Value: oneOf(func(c *Config) *string { return &c.LogLevel }, "trace", "debug", "info", "warn", "error"),
		},
		{
			Name: "enableFaultInjection", Default: "false", Commands: everyCommand,
			Doc:   "Let any client crash an actor on purpose, with apogee actors crash",
			Value: boolean(func(c *Config) *bool { return &c.EnableFaultInjection }),
		},
	}}
}
