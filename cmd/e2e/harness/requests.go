package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Bits of a pull's sysFlag.
const (
	PullCommits       = 1
	PullMayBeHeld     = 2
	PullCarriesFilter = 4
)

// Fields are header fields, whose values are sent as they print.
type Fields map[string]any

// Request builds a request. Later fields replace earlier ones.
func Request(code int32, fields ...Fields) remoting.Command {
	request := remoting.Command{Code: code, Fields: map[string]string{}}
	for _, some := range fields {
		for key, value := range some {
			request.Fields[key] = fmt.Sprint(value)
		}
	}
	return request
}

// JSONRequest builds a request whose body is the JSON form of body.
func JSONRequest(code int32, body any, fields ...Fields) remoting.Command {
	request := Request(code, fields...)
	var err error
	if request.Body, err = json.Marshal(body); err != nil {
		panic(err)
	}
	return request
}

// Properties is the send field that holds pairs of a name and a value.
func Properties(pairs ...string) Fields {
	var properties record.Properties
	for i := 0; i < len(pairs); i += 2 {
		properties = properties.Add(pairs[i], []byte(pairs[i+1]))
	}
	return Fields{"properties": string(properties)}
}

// SendRequest sends to queue 0, unless fields say otherwise.
func SendRequest(topic, body string, fields ...Fields) remoting.Command {
	request := Request(remoting.SendMessage, append([]Fields{{
		"producerGroup": "raw", "topic": topic, "defaultTopic": remoting.TemplateTopic, "defaultTopicQueueNums": 4,
		"queueId": 0, "sysFlag": 0, "bornTimestamp": time.Now().UnixMilli(), "flag": 0, "properties": "",
	}}, fields...)...)
	request.Body = []byte(body)
	return request
}

// PullRequest reads queue 0 with no filter and is not held, unless fields say otherwise.
func PullRequest(topic string, offset int64, fields ...Fields) remoting.Command {
	return Request(remoting.PullMessage, append([]Fields{{
		"consumerGroup": "TOOLS_CONSUMER", "topic": topic, "queueId": 0, "queueOffset": offset, "maxMsgNums": 32,
		"sysFlag": PullCarriesFilter, "commitOffset": 0, "suspendTimeoutMillis": 0,
		"subVersion": 0, "subscription": "*", "expressionType": "TAG",
	}}, fields...)...)
}

// Member is a push consumer as its heartbeat describes it. Expression defaults to every message,
// ExpressionType to TAG and From to CONSUME_FROM_LAST_OFFSET.
type Member struct {
	ClientID, Group, Topic           string
	Expression, ExpressionType, From string
	Version                          int64
}

// Heartbeat announces the member.
func (m Member) Heartbeat() remoting.Command {
	type object = map[string]any
	return JSONRequest(remoting.Heartbeat, object{
		"clientID": m.ClientID, "producerDataSet": []object{},
		"consumerDataSet": []object{{
			"groupName": m.Group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING",
			"consumeFromWhere": cmp.Or(m.From, "CONSUME_FROM_LAST_OFFSET"),
			"subscriptionDataSet": []object{{
				"topic": m.Topic, "subString": cmp.Or(m.Expression, "*"), "subVersion": m.Version,
				"expressionType": cmp.Or(m.ExpressionType, "TAG"), "tagsSet": []string{}, "codeSet": []int{},
			}},
		}},
	})
}

// TopicRequest creates or changes a readable and writable topic, unless fields say otherwise.
func TopicRequest(topic string, queues int, fields ...Fields) remoting.Command {
	return Request(remoting.UpdateTopic, append([]Fields{{
		"topic": topic, "defaultTopic": remoting.TemplateTopic, "readQueueNums": queues, "writeQueueNums": queues,
		"perm": remoting.PermRead | remoting.PermWrite, "topicFilterType": "SINGLE_TAG", "topicSysFlag": 0, "order": false,
	}}, fields...)...)
}

// KeyRequest looks messages of any age up by key, unless fields say otherwise.
func KeyRequest(topic, key string, fields ...Fields) remoting.Command {
	return Request(remoting.QueryMessage, append([]Fields{{
		"topic": topic, "key": key, "maxNum": 64, "beginTimestamp": 0, "endTimestamp": math.MaxInt64,
	}}, fields...)...)
}
