package load

import (
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// CreateGroup is the request for a consumer group with RocketMQ's usual retries.
func CreateGroup(name string) remoting.Command {
	return withBody(remoting.UpdateGroup, map[string]any{"groupName": name, "consumeEnable": true, "retryQueueNums": 1, "retryMaxTimes": 16})
}

// CreateTopics is one request for many topics, which RocketMQ 4 lacks.
func CreateTopics(topics []remoting.TopicConfig) remoting.Command {
	return withBody(remoting.UpdateTopicList, map[string]any{"topicConfigList": topics})
}

// BareSend is the smallest send that brokers accept, for use outside a measurement.
func BareSend(topic string, queue int) remoting.Command {
	return remoting.Command{Code: remoting.SendMessageV2, Body: []byte("."), Fields: map[string]string{
		"a": "bench", "b": topic, "c": remoting.TemplateTopic, "d": "4", "e": strconv.Itoa(queue), "f": "0",
		"g": strconv.FormatInt(time.Now().UnixMilli(), 10), "h": "0", "i": "WAIT\x01true",
	}}
}

func withBody(code int32, body map[string]any) remoting.Command {
	request, _ := remoting.JSONBody(body) // these bodies are plain data, which always encodes
	request.Code = code
	return request
}
