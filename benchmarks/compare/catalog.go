//go:build linux

package main

import (
	"context"

	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// createTopics returns once the name server knows them.
func (s *server) createTopics(ctx context.Context, messageType string, names ...string) error {
	topics := make([]remoting.TopicConfig, len(names))
	for i, name := range names {
		topics[i] = remoting.NewTopicConfig(name, clientQueues)
		topics[i].Attributes = map[string]string{"+" + admin.TypeAttribute: messageType}
	}
	if _, err := s.call(ctx, load.CreateTopics(topics)); err != nil {
		return err
	}
	return await(ctx, s.process, func(ctx context.Context) error {
		_, err := s.cluster.Route(ctx, names[len(names)-1])
		return err
	})
}

// createGroup puts the group at the start of the topics.
func (s *server) createGroup(ctx context.Context, group string, topics ...string) error {
	_, err := s.call(ctx, load.CreateGroup(group))
	for _, topic := range topics {
		for queue := 0; queue < clientQueues && err == nil; queue++ {
			_, err = s.call(ctx, admin.Request(remoting.UpdateConsumerOffset, "consumerGroup", group, "topic", topic, "queueId", queue, "commitOffset", 0))
		}
	}
	return err
}
