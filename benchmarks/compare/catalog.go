//go:build linux

package main

import (
	"context"
	"encoding/json"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// call is a request to the broker that must succeed.
func (s *server) call(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	response, err := s.cluster.Call(ctx, s.broker, request)
	if err != nil {
		return nil, err
	}
	return response, response.Err()
}

func (s *server) callWithBody(ctx context.Context, code int32, body any) error {
	encoded, err := json.Marshal(body)
	if err == nil {
		_, err = s.call(ctx, remoting.Command{Code: code, Body: encoded})
	}
	return err
}

// createTopics returns once the name server knows them.
func (s *server) createTopics(ctx context.Context, messageType string, names ...string) error {
	topics := make([]remoting.TopicConfig, len(names))
	for i, name := range names {
		topics[i] = remoting.NewTopicConfig(name, clientQueues)
		topics[i].Attributes = map[string]string{"+" + admin.TypeAttribute: messageType}
	}
	if err := s.callWithBody(ctx, remoting.UpdateTopicList, map[string]any{"topicConfigList": topics}); err != nil {
		return err
	}
	return await(ctx, s.process, func(ctx context.Context) error {
		_, err := s.cluster.Route(ctx, names[len(names)-1])
		return err
	})
}

// createGroup puts the group at the start of the topics.
func (s *server) createGroup(ctx context.Context, group string, topics ...string) error {
	err := s.callWithBody(ctx, remoting.UpdateGroup, map[string]any{"groupName": group, "consumeEnable": true, "retryQueueNums": 1, "retryMaxTimes": 16})
	for _, topic := range topics {
		for queue := 0; queue < clientQueues && err == nil; queue++ {
			_, err = s.call(ctx, admin.Request(remoting.UpdateConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", queue, "commitOffset", 0))
		}
	}
	return err
}
