package settings

import "math"

func popKeys() Section {
	return Section{"Pop", []Key{
		{
			Name: "defaultMessageRequestMode", Default: "PULL", Commands: withBroker,
			Doc:   "How a group whose queues the broker assigns consumes a topic, until mqadmin setConsumeMode says otherwise",
			Value: either(func(c *Config) *bool { return &c.PullByDefault }, "PULL", "POP"),
		},
		{
			Name: "defaultPopShareQueueNum", Default: "-1", Commands: withBroker,
			Doc:   "With that default, how many other members' queues a member also pops; 0 or -1 means all",
			Value: integer(func(c *Config) *int32 { return &c.DefaultPopShareQueueNum }, -1, math.MaxInt32),
		},
		{
			Name: "priorityOrderAsc", Default: "true", Commands: withBroker,
			Doc:   "A higher number is a higher priority",
			Value: boolean(func(c *Config) *bool { return &c.PriorityOrderAsc }),
		},
	}}
}
