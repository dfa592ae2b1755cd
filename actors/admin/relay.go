package admin

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// RelayTimeout is how long a consumer has to answer a question that is passed on to it.
const RelayTimeout = 10 * time.Second

// RunningInfo asks a consumer to describe itself. Its answer is in its language's own dialect of JSON.
func (a *Admin) RunningInfo(group, clientID string, withStacks bool) ([]byte, error) {
	return a.askConsumer(group, clientID, remoting.Command{Code: remoting.GetConsumerRunningInfo, Fields: map[string]string{
		"consumerGroup": group, "clientId": clientID, "jstackEnable": strconv.FormatBool(withStacks),
	}})
}

// ConsumeDirectly hands a consumer the message with an offset id, outside its queue, and returns its verdict.
// If topicName is given, the message must be of that topic.
func (a *Admin) ConsumeDirectly(group, clientID, topicName, offsetID string) ([]byte, error) {
	_, position, err := record.ParseID(offsetID)
	if err != nil {
		return nil, remoting.Errorf(remoting.InvalidParameter, "%v", err)
	}
	e, err := a.broker.EntryAt(position)
	if err != nil {
		return nil, err
	}
	message := e.Record()
	if topicName != "" && topicName != string(message.Topic()) {
		return nil, remoting.Errorf(remoting.NoPermission, "message %s is not of topic %.300q", offsetID, topicName)
	}
	if a.broker.Journal.Store().Groups.Forbidden(group, e.TopicID()) {
		return nil, remoting.Errorf(remoting.NoPermission, "group %s is forbidden to read topic %s", group, message.Topic())
	}
	return a.askConsumer(group, clientID, remoting.Command{Code: remoting.ConsumeMessageDirectly, Body: message, Fields: map[string]string{
		"consumerGroup": group, "clientId": clientID, "msgId": offsetID, "topic": string(message.Topic()), "brokerName": a.broker.Config().BrokerName,
	}})
}

// ClientOffsets asks one consumer, or all of a group if clientID is empty, for the offsets that it holds in memory.
func (a *Admin) ClientOffsets(group, clientID, topic string) (map[string]remoting.QueueTable[int64], error) {
	ids := []string{clientID}
	if clientID == "" {
		if ids = a.broker.Members.ConsumerIDs(group); len(ids) == 0 {
			return nil, errOffline(group)
		}
	}
	answers := make([]remoting.ClientStatus, len(ids))
	var asking errgroup.Group
	for i, id := range ids {
		asking.Go(func() error {
			body, err := a.askConsumer(group, id, remoting.Command{Code: remoting.GetClientStatus, Fields: map[string]string{"group": group, "topic": topic}})
			if err != nil {
				return err
			}
			return remoting.DecodeQueueBody(body, &answers[i])
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	offsets := map[string]remoting.QueueTable[int64]{}
	for i, id := range ids {
		offsets[id] = answers[i].Queues
	}
	return offsets, nil
}

func (a *Admin) askConsumer(group, clientID string, request remoting.Command) ([]byte, error) {
	// A client that has reconnected is there twice, and its newer connection comes last.
	for _, member := range slices.Backward(a.broker.Members.Of(members.Consumer, group)) {
		if member.ID != clientID {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), RelayTimeout)
		response, err := member.Peer.Request(ctx, request)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, remoting.Errorf(remoting.ConsumeMsgTimeout, "consumer %.200q did not answer within %s", clientID, RelayTimeout)
		}
		if err != nil {
			return nil, err
		}
		return response.Body, response.Err()
	}
	return nil, remoting.Errorf(remoting.SystemError, "consumer %.200q of group %.200q is not online", clientID, group)
}
