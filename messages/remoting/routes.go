package remoting

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// MasterID is the broker id of a group's master.
const MasterID = 0

// TopicRoute tells clients where a topic's queues are.
type TopicRoute struct {
	OrderTopicConf string              `json:"orderTopicConf,omitempty"`
	Queues         []QueueData         `json:"queueDatas"`
	Brokers        []BrokerData        `json:"brokerDatas"`
	FilterServers  map[string][]string `json:"filterServerTable"`
}

// Master is the address of a broker group's master, or "" when it has none.
func (r *TopicRoute) Master(brokerName string) string {
	for _, broker := range r.Brokers {
		if broker.Name == brokerName {
			return broker.Addrs[MasterID]
		}
	}
	return ""
}

// QueueData is a topic's queues on one broker group.
type QueueData struct {
	BrokerName  string `json:"brokerName"`
	ReadQueues  int32  `json:"readQueueNums"`
	WriteQueues int32  `json:"writeQueueNums"`
	Perm        int32  `json:"perm"`
	SysFlag     int32  `json:"topicSysFlag"`
}

// QueueData is how the topic appears in a route.
func (c *TopicConfig) QueueData(brokerName string) QueueData {
	return QueueData{BrokerName: brokerName, ReadQueues: c.ReadQueues, WriteQueues: c.WriteQueues, Perm: c.Perm, SysFlag: c.SysFlag}
}

// BrokerData is a broker group: a master and its slaves.
type BrokerData struct {
	Cluster      string           `json:"cluster"`
	Name         string           `json:"brokerName"`
	Addrs        map[int64]string `json:"brokerAddrs"` // by broker id
	ActingMaster bool             `json:"enableActingMaster"`
}

// ClusterInfo is every broker group that a name server knows.
type ClusterInfo struct {
	Brokers  map[string]BrokerData `json:"brokerAddrTable"`
	Clusters map[string][]string   `json:"clusterAddrTable"` // the names of each cluster's groups
}

// TopicList is a set of topic names.
type TopicList struct {
	Topics     []string `json:"topicList"`
	BrokerAddr string   `json:"brokerAddr,omitempty"`
}

// KVTable is one namespace of a name server's KV config.
type KVTable struct {
	Table map[string]string `json:"table"`
}

// stringOrBareKey matches whole strings too, so that nothing inside one is taken for a key.
var stringOrBareKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[{,]\s*-?\d+:`)

// QuoteIntegerKeys turns Java's {0:"x"} into JSON.
func QuoteIntegerKeys(body []byte) []byte {
	if json.Valid(body) { // far quicker than the pattern
		return body
	}
	return stringOrBareKey.ReplaceAllFunc(body, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return append(append([]byte{match[0], '"'}, bytes.TrimSpace(match[1:len(match)-1])...), '"', ':')
	})
}

// quotedBrokerID cannot match within a string, where a quote is escaped.
var quotedBrokerID = regexp.MustCompile(`([{,])"(\d+)":"`)

// UnquoteBrokerIDs turns an encoded [TopicRoute] into the form that clients before 4.9.4 are sent.
func UnquoteBrokerIDs(route []byte) []byte { return quotedBrokerID.ReplaceAll(route, []byte(`$1$2:"`)) }
