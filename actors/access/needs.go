package access

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// audience is who may make a request at all.
type audience uint8

const (
	superUsers audience = iota // so also for a code that the table lacks
	users                      // whose rules must allow every claim
	anyone
)

// need is what a request asks of its sender.
type need struct {
	of     audience
	claims []claim
}

// Codes lists the requests that the table covers.
func Codes() []int32 { return slices.Sorted(maps.Keys(newNeeds())) }

// newNeeds is the table. Actions joined with | are alternatives.
func newNeeds() map[int32]need {
	const (
		pub, sub, create, update, remove, get, list = auth.Pub, auth.Sub, auth.Create, auth.Update, auth.Delete, auth.Get, auth.List

		consumer = "consumerGroup"
	)
	table := map[int32]need{}
	add := func(n need, codes ...int32) {
		for _, code := range codes {
			table[code] = n
		}
	}
	all := func(claims ...claim) need { return need{users, claims} }

	// A name server alone knows only its configured users, and every client needs routes.
	add(need{of: anyone}, remoting.GetRoute, remoting.GetClusterInfo, remoting.GetAllTopics, remoting.GetTopicsByCluster,
		remoting.GetSystemTopicsFromNamesrv, remoting.GetBrokerMemberGroup, remoting.GetKVConfig, remoting.GetKVList)
	add(need{of: superUsers}, remoting.RegisterBroker, remoting.UnregisterBroker, remoting.RegisterTopic, remoting.QueryDataVersion,
		remoting.BrokerHeartbeat)
	add(all(topic(remove)), remoting.DeleteTopicInNamesrv)

	// Its handler checks the signature and the rights of the gRPC client that it speaks for.
	add(need{of: anyone}, remoting.RelayGRPC)

	// Producers.
	add(all(sendTopic), remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage)
	add(all(replyTopic), remoting.SendReplyMessage, remoting.SendReplyMessageV2)
	add(all(topic(pub)), remoting.RecallMessage)
	add(all(endedTransaction), remoting.EndTransaction)
	add(all(resumedTransaction), remoting.ResumeCheckHalfMessage)

	// Consumers.
	add(all(group(sub, consumer), topic(sub)),
		remoting.PullMessage, remoting.LitePullMessage, remoting.PopMessage, remoting.PeekMessage, remoting.Notification)
	add(all(group(sub, consumer), consumedTopic(sub)), remoting.AckMessage, remoting.ChangeInvisibleTime)
	add(all(group(sub|get, consumer), consumedTopic(sub|get)), remoting.QueryConsumerOffset, remoting.PollingInfo)
	add(all(group(sub|update, consumer), consumedTopic(sub|update)), remoting.UpdateConsumerOffset)
	add(all(topic(sub|get)), remoting.SearchOffsetByTimestamp, remoting.GetMaxOffset, remoting.GetMinOffset,
		remoting.GetEarliestStoreTime, remoting.QueryMessage)
	add(all(group(sub, "group"), messageAt(sub, numberIn("offset"))), remoting.ConsumerSendBack)
	add(all(group(sub|get, consumer)), remoting.GetConsumerList)
	add(all(ifGiven(consumer, group(sub, consumer))), remoting.UnregisterClient)
	add(all(inBody(subscriptions)), remoting.Heartbeat)
	add(all(inBody(checkedSubscription)), remoting.CheckClientConfig)
	add(all(inBody(lockedQueues)), remoting.LockQueues, remoting.UnlockQueues)
	add(all(inBody(batchAcks)), remoting.BatchAckMessage)
	add(all(inBody(groupAndTopic(sub))), remoting.QueryAssignment)

	// Topics.
	add(all(topic(create)), remoting.UpdateTopic)
	add(all(inBody(topicConfigs)), remoting.UpdateTopicList)
	add(all(topic(remove)), remoting.PurgeTopic, remoting.DeleteTopicInBroker)
	add(all(inBody(deletedTopics)), remoting.DeleteTopicList)
	add(all(topic(get)), remoting.GetTopicConfig, remoting.GetTopicStats, remoting.QueryTopicConsumers)
	add(all(topic(get), ifGiven(consumer, group(get, consumer))), remoting.QueryConsumeQueue)
	add(all(every(list, auth.Topic)), remoting.GetAllTopicConfig, remoting.GetSystemTopicsFromBroker)
	add(all(messageAt(sub|get, numberIn("offset"))), remoting.ViewMessageByID)

	// Groups.
	add(all(inBody(groupConfig)), remoting.UpdateGroup)
	add(all(inBody(groupConfigs)), remoting.UpdateGroupList)
	add(all(group(remove, "groupName")), remoting.DeleteGroup)
	add(all(inBody(deletedGroups)), remoting.DeleteGroupList)
	add(all(every(list, auth.Group)), remoting.GetAllGroupConfig)
	add(all(group(get, "group")), remoting.GetGroupConfig, remoting.QueryTopicsByConsumer)
	add(all(group(get, consumer)), remoting.GetConsumerConnections, remoting.GetConsumerRunningInfo)
	add(all(group(get, consumer), ifGiven("topic", topic(get)), listedTopics), remoting.GetConsumeStats)
	add(all(group(get, "group"), topic(get)), remoting.GetConsumerStatus, remoting.QueryConsumeTimeSpan, remoting.QuerySubscriptionByConsumer)
	add(all(group(update, "group"), topic(update)), remoting.ResetOffset, remoting.UpdateGroupForbidden)
	add(all(group(get, "srcGroup"), group(update, "destGroup"), topic(update)), remoting.CloneGroupOffset)
	add(all(inBody(groupAndTopic(update))), remoting.SetMessageRequestMode)
	add(all(group(sub, consumer), messageAt(sub, offsetID)), remoting.ConsumeMessageDirectly)

	// Lite topics, which have the rules of their parent.
	add(all(cluster(get)), remoting.GetBrokerLiteInfo)
	add(all(topic(get)), remoting.GetParentTopicInfo)
	add(all(parentTopic(get)), remoting.GetLiteTopicInfo)
	add(all(group(get, "group"), parentTopic(get)), remoting.GetLiteClientInfo)
	add(all(group(get, "group")), remoting.GetLiteGroupInfo)
	add(all(group(update, "group")), remoting.TriggerLiteDispatch)

	// What has been set aside.
	add(all(listedDeadLetters), remoting.ListDeadLetters)
	add(all(group(update, "group")), remoting.RedriveDeadLetters)
	add(all(every(get, auth.Topic)), remoting.ListAbandoned)
	add(all(every(update, auth.Topic)), remoting.RedriveAbandoned)

	// The cluster.
	add(all(cluster(get)), remoting.GetBrokerConfig, remoting.GetNamesrvConfig, remoting.GetBrokerRuntimeInfo, remoting.ViewBrokerStats,
		remoting.GetBrokerConsumeStats, remoting.GetProducerConnections, remoting.GetAllProducerInfo, remoting.ListActors, remoting.GetClusterStatus,
		remoting.GetUser, remoting.ListUsers, remoting.GetACL, remoting.ListACLs)
	add(all(cluster(get)), remoting.GetAlerts, remoting.GetRefusals, remoting.GetSamples)
	add(all(cluster(get)), remoting.ListTimers, remoting.ListTransactions)
	add(all(cluster(update)), remoting.UpdateBrokerConfig, remoting.UpdateNamesrvConfig, remoting.PutKVConfig, remoting.DeleteKVConfig,
		remoting.WipeWritePerm, remoting.AddWritePerm, remoting.CleanExpiredQueues, remoting.CleanUnusedTopics, remoting.DeleteExpiredCommitLog,
		remoting.TransferMaster, remoting.RemoveNode)
	// Whoever may change a rule may give itself any.
	add(need{of: superUsers}, remoting.CreateUser, remoting.UpdateUser, remoting.DeleteUser,
		remoting.CreateACL, remoting.UpdateACL, remoting.DeleteACL, remoting.CrashActor)
	return table
}
