package remoting

import "encoding/json"

// GroupConfig is a consumer group's settings on one broker.
type GroupConfig struct {
	Name                    string            `json:"groupName"`
	ConsumeEnable           bool              `json:"consumeEnable"`
	ConsumeFromMinEnable    bool              `json:"consumeFromMinEnable"`
	ConsumeBroadcastEnable  bool              `json:"consumeBroadcastEnable"`
	ConsumeOrderly          bool              `json:"consumeMessageOrderly"`
	NotifyConsumerIDsChange bool              `json:"notifyConsumerIdsChangedEnable"`
	RetryQueues             int32             `json:"retryQueueNums"`
	RetryMaxTimes           int32             `json:"retryMaxTimes"`
	RetryPolicy             json.RawMessage   `json:"groupRetryPolicy"`
	BrokerID                int64             `json:"brokerId"`
	BrokerWhenSlow          int64             `json:"whichBrokerWhenConsumeSlowly"`
	SysFlag                 int32             `json:"groupSysFlag"`
	ConsumeTimeoutMinutes   int32             `json:"consumeTimeoutMinute"`
	Attributes              map[string]string `json:"attributes"`
}

// NewGroupConfig is a group with the usual settings.
func NewGroupConfig(name string) GroupConfig {
	return GroupConfig{
		Name: name, ConsumeEnable: true, ConsumeFromMinEnable: true, ConsumeBroadcastEnable: true, NotifyConsumerIDsChange: true,
		RetryQueues: 1, RetryMaxTimes: 16, RetryPolicy: json.RawMessage(`{"type":"CUSTOMIZED"}`),
		BrokerWhenSlow: 1, ConsumeTimeoutMinutes: 15, Attributes: map[string]string{},
	}
}
