package remoting

// Values of a consumer's settings that change what a broker does.
const (
	ConsumeActively = "CONSUME_ACTIVELY"
	Broadcasting    = "BROADCASTING"
	ConsumeFromTime = "CONSUME_FROM_TIMESTAMP"
)

// HeartbeatData is the body of a heartbeat.
type HeartbeatData struct {
	ClientID  string         `json:"clientID"`
	Producers []ProducerData `json:"producerDataSet"`
	Consumers []ConsumerData `json:"consumerDataSet"`
}

// ProducerData names a group that a client produces for.
type ProducerData struct {
	Group string `json:"groupName"`
}

// ConsumerData is how a client consumes for one group.
type ConsumerData struct {
	Group            string             `json:"groupName"`
	ConsumeType      string             `json:"consumeType"`
	MessageModel     string             `json:"messageModel"`
	ConsumeFromWhere string             `json:"consumeFromWhere"`
	Subscriptions    []SubscriptionData `json:"subscriptionDataSet"`
}

// SubscriptionData is what a consumer wants of one topic. The tags and hashes that clients derive from the expression are left out.
type SubscriptionData struct {
	Topic          string `json:"topic"`
	Expression     string `json:"subString"`
	ExpressionType string `json:"expressionType"`
	Version        int64  `json:"subVersion"`
}
