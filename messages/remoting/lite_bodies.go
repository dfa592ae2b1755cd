package remoting

// BrokerLiteInfo answers [GetBrokerLiteInfo].
type BrokerLiteInfo struct {
	StoreType     string              `json:"storeType"`
	MaxTopics     int                 `json:"maxLmqNum"`
	Topics        int                 `json:"currentLmqNum"`
	Subscriptions int                 `json:"liteSubscriptionCount"`
	Blocked       int                 `json:"orderInfoCount"`
	Queues        int                 `json:"cqTableSize"`
	Cursors       int                 `json:"offsetTableSize"`
	BusyReaders   int                 `json:"eventMapSize"`
	Lifetimes     map[string]int      `json:"topicMeta"` // in minutes, or -1, by parent
	Groups        map[string][]string `json:"groupMeta"` // by parent
}

// ParentTopicInfo answers [GetParentTopicInfo].
type ParentTopicInfo struct {
	Topic        string   `json:"topic"`
	Lifetime     int      `json:"ttl"`
	Groups       []string `json:"groups"`
	BrokerTopics int      `json:"lmqNum"`
	Topics       int      `json:"liteTopicCount"`
}

// LiteTopicInfo answers [GetLiteTopicInfo].
type LiteTopicInfo struct {
	Parent      string           `json:"parentTopic"`
	Name        string           `json:"liteTopic"`
	Subscribers []LiteSubscriber `json:"subscriber"`
	Offsets     TopicOffset      `json:"topicOffset"`
	AtHome      bool             `json:"shardingToBroker"`
}

// LiteSubscriber has the client * if it is a wildcard group.
type LiteSubscriber struct {
	Client string `json:"clientId"`
	Group  string `json:"group"`
}

// LiteClientInfo answers [GetLiteClientInfo].
type LiteClientInfo struct {
	Parent       string   `json:"parentTopic"`
	Group        string   `json:"group"`
	Client       string   `json:"clientId"`
	LastHeard    int64    `json:"lastAccessTime"`
	LastConsumed int64    `json:"lastConsumeTime"`
	Count        int      `json:"liteTopicCount"` // -1 for a client that is not known
	Names        []string `json:"liteTopicSet"`
}

// LiteGroupInfo answers [GetLiteGroupInfo].
type LiteGroupInfo struct {
	Group   string         `json:"group"`
	Parent  string         `json:"parentTopic"`
	Name    string         `json:"liteTopic,omitempty"`
	Lag     int64          `json:"totalLagCount"`
	Oldest  int64          `json:"earliestUnconsumedTimestamp"`      // or -1
	Offsets *ConsumeOffset `json:"liteTopicOffsetWrapper,omitempty"` // in the lite topic that was asked for
	ByLag   []LiteLag      `json:"lagCountTopK"`
	ByAge   []LiteLag      `json:"lagTimestampTopK"`
}

// LiteLag is what a group has yet to consume of one lite topic.
type LiteLag struct {
	Name   string `json:"liteTopic"`
	Lag    int64  `json:"lagCount"`
	Oldest int64  `json:"earliestUnconsumedTimestamp"`
	Offset int64  `json:"consumerOffset"`
}
