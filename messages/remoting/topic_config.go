package remoting

// Bits of a topic's or broker's permission.
const (
	PermInherit = 1 // new topics may take this one as their template
	PermWrite   = 2
	PermRead    = 4
)

// TopicConfig is a topic's settings on one broker.
type TopicConfig struct {
	Name        string            `json:"topicName"`
	ReadQueues  int32             `json:"readQueueNums"`
	WriteQueues int32             `json:"writeQueueNums"`
	Perm        int32             `json:"perm"`
	FilterType  string            `json:"topicFilterType"`
	SysFlag     int32             `json:"topicSysFlag"`
	Order       bool              `json:"order"`
	Attributes  map[string]string `json:"attributes"`
}

// NewTopicConfig is a readable and writable topic with the usual settings.
func NewTopicConfig(name string, queues int32) TopicConfig {
	return TopicConfig{
		Name: name, ReadQueues: queues, WriteQueues: queues, Perm: PermRead | PermWrite,
		FilterType: "SINGLE_TAG", Attributes: map[string]string{},
	}
}

// Queues is how many queues the topic has, readable or writable.
func (c *TopicConfig) Queues() int32 { return max(c.ReadQueues, c.WriteQueues) }

// DataVersion tells one state of a table from another.
type DataVersion struct {
	Timestamp    int64 `json:"timestamp"`
	Counter      int64 `json:"counter"`
	StateVersion int64 `json:"stateVersion"`
}

// TopicConfigs is all of a broker's topics.
type TopicConfigs struct {
	Table       map[string]TopicConfig `json:"topicConfigTable"`
	DataVersion DataVersion            `json:"dataVersion"`
}

// MessageQueue names one queue in a cluster.
type MessageQueue struct {
	BrokerName string `json:"brokerName"`
	QueueID    int32  `json:"queueId"`
	Topic      string `json:"topic"`
}
