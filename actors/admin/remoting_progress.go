package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

func (a *Admin) serveTopicStats(r *frontend.Request) (remoting.Command, error) {
	merged := r.BoolOr(remoting.FieldMerged, false)
	s, err := a.TopicStats(r.String("topic"))
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	if merged {
		var sum QueueStats
		for _, q := range s.Queues {
			sum = QueueStats{sum.Min + q.Min, sum.Max + q.Max, max(sum.LastStored, q.LastStored)}
		}
		s.Queues = []QueueStats{sum}
	}
	body := remoting.TopicStats{Queues: remoting.QueueTable[remoting.TopicOffset]{}, PutTPS: s.In.Over[stats.Minute].TPS()}
	for id, q := range s.Queues {
		body.Queues[a.messageQueue(s.Name, id)] = remoting.TopicOffset(q)
	}
	return reply(body)
}

func (a *Admin) serveConsumeStats(r *frontend.Request) (remoting.Command, error) {
	group, merged := r.String("consumerGroup"), r.BoolOr(remoting.FieldMerged, false)
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	var topics []*state.Topic
	if names := r.StringOr("topicList", r.StringOr("topic", "")); names == "" {
		topics = a.TopicsOf(group)
	} else {
		for _, name := range slices.Compact(slices.Sorted(strings.SplitSeq(names, ";"))) {
			if topic, err := a.broker.Topic(name); err == nil { // another broker may have it
				topics = append(topics, topic)
			}
		}
	}
	body := remoting.ConsumeStats{Queues: remoting.QueueTable[remoting.ConsumeOffset]{}}
	describe := a.consumeStats
	var lagMillis int64
	if merged {
		describe, body.LagMillis = a.mergedConsumeStats, &lagMillis
	}
	for _, topic := range topics {
		progress, err := a.TopicProgress(group, topic)
		if err != nil {
			return frontend.Done(err)
		}
		part := describe(progress)
		maps.Copy(body.Queues, part.Queues)
		body.TPS, lagMillis = body.TPS+part.TPS, max(lagMillis, progress.Age.Milliseconds())
	}
	return reply(body)
}

func (a *Admin) consumeStats(p TopicProgress) remoting.ConsumeStats {
	s := remoting.ConsumeStats{Queues: remoting.QueueTable[remoting.ConsumeOffset]{}, TPS: p.Out.Over[stats.Minute].TPS()}
	for id, q := range p.Queues {
		s.Queues[a.messageQueue(p.Topic.Name, id)] = remoting.ConsumeOffset{
			Broker: q.Max, Consumer: q.Committed, Pull: q.Committed + q.InFlight, LastConsumed: a.StoredAt(p.Topic, int32(id), q.Committed-1),
		}
	}
	return s
}

func (a *Admin) mergedConsumeStats(p TopicProgress) remoting.ConsumeStats {
	var sum remoting.ConsumeOffset
	for _, q := range p.Queues {
		sum.Broker, sum.Consumer, sum.Pull = sum.Broker+q.Max, sum.Consumer+q.Committed, sum.Pull+q.Committed+q.InFlight
	}
	return remoting.ConsumeStats{Queues: remoting.QueueTable[remoting.ConsumeOffset]{a.messageQueue(p.Topic.Name, 0): sum}, TPS: p.Out.Over[stats.Minute].TPS()}
}

func (a *Admin) serveBrokerConsumeStats(r *frontend.Request) (remoting.Command, error) {
	onlyOrdered := r.BoolOr("isOrder", false)
	body := remoting.BrokerConsumeStats{BrokerAddr: a.broker.Addr.String()}
	for _, group := range a.broker.Catalog.ListGroups().Items {
		progress, err := a.GroupProgress(group.Name)
		if err != nil {
			return frontend.Done(err)
		}
		var topics []remoting.ConsumeStats
		for _, p := range progress.Topics {
			if p.Topic.Order || !onlyOrdered {
				topics = append(topics, a.consumeStats(p))
				body.TotalLag, body.TotalInFlight = body.TotalLag+p.Messages(), body.TotalInFlight+p.InFlight
			}
		}
		body.Groups = append(body.Groups, map[string][]remoting.ConsumeStats{group.Name: topics})
	}
	return reply(body)
}

func (a *Admin) serveTimeSpans(r *frontend.Request) (remoting.Command, error) {
	group := r.String("group")
	s, err := a.TopicStats(r.String("topic"))
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	progress, err := a.TopicProgress(group, s.Topic)
	if err != nil {
		return frontend.Done(err)
	}
	body := remoting.ConsumeTimeSpans{Queues: []remoting.QueueTimeSpan{}}
	for id, q := range progress.Queues {
		first := cmp.Or(a.StoredAt(s.Topic, int32(id), s.Queues[id].Min), -1)
		body.Queues = append(body.Queues, remoting.QueueTimeSpan{
			Queue: a.messageQueue(s.Name, id), First: first, Last: cmp.Or(s.Queues[id].LastStored, -1),
			Consumed: cmp.Or(a.StoredAt(s.Topic, int32(id), q.Committed-1), first), DelayMillis: q.Age.Milliseconds(),
		})
	}
	return remoting.JSONBody(body)
}

func (a *Admin) serveGroupsOfTopic(r *frontend.Request) (remoting.Command, error) {
	response, err := remoting.JSONBody(remoting.GroupList{Groups: a.GroupsOf(r.String("topic"))})
	return response, cmp.Or(r.Err(), err)
}

func (a *Admin) serveTopicsOfGroup(r *frontend.Request) (remoting.Command, error) {
	response, err := remoting.JSONBody(remoting.TopicList{Topics: a.topicsWithOffsets(r.String("group")), BrokerAddr: a.broker.Addr.String()})
	return response, cmp.Or(r.Err(), err)
}
