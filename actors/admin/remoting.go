package admin

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve adds the requests of mqadmin and the dashboard.
func (a *Admin) Serve(f *frontend.Frontend) {
	for code, serve := range map[int32]frontend.Handler{
		remoting.GetTopicStats:         a.serveTopicStats,
		remoting.GetConsumeStats:       a.serveConsumeStats,
		remoting.GetBrokerConsumeStats: a.serveBrokerConsumeStats,
		remoting.QueryConsumeTimeSpan:  a.serveTimeSpans,
		remoting.QueryTopicConsumers:   a.serveGroupsOfTopic,
		remoting.QueryTopicsByConsumer: a.serveTopicsOfGroup,

		remoting.GetConsumerConnections:      a.serveConsumers,
		remoting.GetProducerConnections:      a.serveProducers,
		remoting.GetAllProducerInfo:          a.serveAllProducers,
		remoting.QuerySubscriptionByConsumer: a.serveSubscription,

		remoting.GetConsumerRunningInfo: a.serveRunningInfo,
		remoting.ConsumeMessageDirectly: a.serveConsumeDirectly,
		remoting.GetConsumerStatus:      a.serveClientOffsets,

		remoting.GetBrokerConfig:      a.serveConfig,
		remoting.UpdateBrokerConfig:   a.serveConfigChange,
		remoting.CloneGroupOffset:     a.serveClone,
		remoting.UpdateGroupForbidden: a.serveForbidden,

		remoting.QueryConsumeQueue:    a.serveQueueEntries,
		remoting.GetBrokerRuntimeInfo: a.serveRuntime,
		remoting.ViewBrokerStats:      a.serveStats,
	} {
		f.Handle(serve, code)
	}
}

// reply encodes a body that has queues as keys.
func reply(body interface{ AppendTo([]byte) ([]byte, error) }) (remoting.Command, error) {
	encoded, err := body.AppendTo(nil)
	return remoting.Command{Body: encoded}, err
}

func (a *Admin) messageQueue(topic string, id int) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: a.broker.Config().BrokerName, Topic: topic, QueueID: int32(id)}
}
