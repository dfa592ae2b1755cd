package remoting

// GroupConfigs answers [GetAllGroupConfig].
type GroupConfigs struct {
	Table       map[string]GroupConfig      `json:"subscriptionGroupTable"`
	Forbidden   map[string]map[string]int32 `json:"forbiddenTable"` // by group and topic, the permissions withheld
	DataVersion DataVersion                 `json:"dataVersion"`
}

// GroupForbidden answers [UpdateGroupForbidden].
type GroupForbidden struct {
	Group    string `json:"group"`
	Topic    string `json:"topic"`
	Readable bool   `json:"readable"`
}

// GroupList answers [QueryTopicConsumers].
type GroupList struct {
	Groups []string `json:"groupList"`
}

// Connection is one member of a group.
type Connection struct {
	ClientID string `json:"clientId"`
	Addr     string `json:"clientAddr"`
	Language string `json:"language"`
	Version  int32  `json:"version"`
}

// ProducerConnections answers [GetProducerConnections].
type ProducerConnections struct {
	Connections []Connection `json:"connectionSet"`
}

// ConsumerConnections answers [GetConsumerConnections].
type ConsumerConnections struct {
	Connections      []Connection                `json:"connectionSet"`
	Subscriptions    map[string]SubscriptionView `json:"subscriptionTable"` // by topic
	ConsumeType      string                      `json:"consumeType"`
	MessageModel     string                      `json:"messageModel"`
	ConsumeFromWhere string                      `json:"consumeFromWhere"`
	Mismatch         *Mismatch                   `json:"mismatch,omitempty"` // only from Apogee
}

// Mismatch is two members of a group that subscribe differently. Each skips, in the queues that it is given,
// messages that the other wants.
type Mismatch struct {
	Topic       string    `json:"topic"`
	Clients     [2]string `json:"clients"`
	Expressions [2]string `json:"expressions"`
}

// SubscriptionView is a subscription with its tags, from which tools work out whether a message was filtered.
type SubscriptionView struct {
	SubscriptionData
	Tags []string `json:"tagsSet"`
}

// GroupSubscription answers [QuerySubscriptionByConsumer].
type GroupSubscription struct {
	Group        string            `json:"group"`
	Topic        string            `json:"topic"`
	Subscription *SubscriptionView `json:"subscriptionData,omitempty"`
}

// ProducerTable answers [GetAllProducerInfo].
type ProducerTable struct {
	Groups map[string][]ProducerInfo `json:"data"`
}

// ProducerInfo is one member of a producer group.
type ProducerInfo struct {
	ClientID string `json:"clientId"`
	Addr     string `json:"remoteIP"`
	Language string `json:"language"`
	Version  int32  `json:"version"`
	SeenAt   int64  `json:"lastUpdateTimestamp"`
}

// BrokerStats answers [ViewBrokerStats].
type BrokerStats struct {
	Minute StatsItem `json:"statsMinute"`
	Hour   StatsItem `json:"statsHour"`
	Day    StatsItem `json:"statsDay"`
}

// StatsItem is a count over a window of time.
type StatsItem struct {
	Sum     int64   `json:"sum"`
	TPS     float64 `json:"tps"`
	PerCall float64 `json:"avgpt"`
}

// ConsumeQueue answers [QueryConsumeQueue].
type ConsumeQueue struct {
	Entries      []ConsumeQueueEntry `json:"queueData"`
	Min          int64               `json:"minQueueIndex"`
	Max          int64               `json:"maxQueueIndex"`
	Subscription *SubscriptionView   `json:"subscriptionData,omitempty"`
	FilterNote   string              `json:"filterData,omitempty"`
}

// ConsumeQueueEntry is where a message lies in the log.
type ConsumeQueueEntry struct {
	Position int64 `json:"physicOffset"`
	Size     int32 `json:"physicSize"`
	TagsCode int64 `json:"tagsCode"`
	Wanted   bool  `json:"eval"` // by the group that was named
}
