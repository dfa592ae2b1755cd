package settings

import "time"

// KeyGRPCServerPort is named in errors and advice.
const KeyGRPCServerPort = "grpcServerPort"

// GRPCPort is where SDKs are usually pointed.
const GRPCPort = 8081

// GRPC is the settings of the port for RocketMQ 5's SDKs.
type GRPC struct {
	GRPCServerPort      SidePort
	GRPCAutoCreateTopic bool
	GRPCMaxDelay        time.Duration // 0 leaves it to TimerMaxDelay
	GRPCMinInvisible    time.Duration
	GRPCRenewInvisible  time.Duration
}

func grpcKeys() Section {
	return Section{"gRPC", []Key{
		{
			Name: KeyGRPCServerPort, Default: "auto", Important: true, Commands: withBroker,
			Doc:   "Port for the RocketMQ 5 SDKs. auto is 8081, or a free one if that is taken or listenPort is 0",
			Value: sidePort(func(c *Config) *SidePort { return &c.GRPCServerPort }),
		},
		{
			Name: "grpcAutoCreateTopicEnable", Default: "true", Commands: withBroker,
			Doc:   "Make a topic when a gRPC client first asks for it, if autoCreateTopicEnable is on too. Off, the client fails to start",
			Value: boolean(func(c *Config) *bool { return &c.GRPCAutoCreateTopic }),
		},
		{
			Name: "maxDelayTimeMills", Default: "0", Commands: withBroker,
			Doc:   "Longest delay that a gRPC producer may ask for, if less than timerMaxDelaySec; 0 for no limit of its own",
			Value: duration(func(c *Config) *time.Duration { return &c.GRPCMaxDelay }, time.Millisecond, 0),
		},
		{
			Name: "minInvisibleTimeMillsForRecv", Default: "10000", Commands: withBroker,
			Doc:   "Shortest invisible time that a gRPC consumer may receive with",
			Value: duration(func(c *Config) *time.Duration { return &c.GRPCMinInvisible }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "defaultInvisibleTimeMills", Default: "60000", Commands: withBroker,
			Doc:   "Invisible time of a gRPC push consumer's messages, which is renewed while it is connected",
			Value: duration(func(c *Config) *time.Duration { return &c.GRPCRenewInvisible }, time.Millisecond, time.Second),
		},
	}}
}
