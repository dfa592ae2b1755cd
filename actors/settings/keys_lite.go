package settings

import (
	"math"
	"time"
)

// Lite is the settings of lite topics.
type Lite struct {
	MaxLiteTopics        int
	MaxLiteSubscriptions int
	MinLiteLifetime      time.Duration
	LiteClientExpiry     time.Duration
	LiteCheckInterval    time.Duration
}

func liteKeys() Section {
	return Section{"Lite topics", []Key{
		{
			Name: "maxLiteTopics", Default: "2000000", Commands: withBroker,
			Doc:   "Lite topics on a broker, under all parents",
			Value: integer(func(c *Config) *int { return &c.MaxLiteTopics }, 0, 1<<30),
		},
		{
			Name: "maxLiteSubscriptionCount", Default: "100000", Commands: withBroker,
			Doc:   "Pairs of a client and a lite topic that it subscribes to",
			Value: integer(func(c *Config) *int { return &c.MaxLiteSubscriptions }, 0, math.MaxInt32),
		},
		{
			Name: "minLiteTTl", Default: "900000", Commands: withBroker,
			Doc:   "The least that a lite topic outlives its last message, whatever its parent's lite.topic.expiration",
			Value: duration(func(c *Config) *time.Duration { return &c.MinLiteLifetime }, time.Millisecond, 0),
		},
		{
			Name: "liteSubscriptionCheckTimeoutMills", Default: "180000", Commands: withBroker,
			Doc:   "How long a client may be silent before its lite subscriptions are dropped",
			Value: duration(func(c *Config) *time.Duration { return &c.LiteClientExpiry }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "liteTtlCheckInterval", Default: "120000", Commands: withBroker,
			Doc:   "How often idle lite topics and silent clients are looked for",
			Value: duration(func(c *Config) *time.Duration { return &c.LiteCheckInterval }, time.Millisecond, 10*time.Millisecond),
		},
	}}
}
