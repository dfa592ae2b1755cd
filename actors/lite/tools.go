package lite

import (
	"cmp"
	"math"
	"slices"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxListed is how many lite topics an answer to a tool names.
const MaxListed = 10_000

// Serve adds the handlers of the Remoting requests.
func (s *Service) Serve(f *frontend.Frontend) {
	f.Handle(s.serveBrokerInfo, remoting.GetBrokerLiteInfo)
	f.Handle(s.serveParentInfo, remoting.GetParentTopicInfo)
	f.Handle(s.serveTopicInfo, remoting.GetLiteTopicInfo)
	f.Handle(s.serveClientInfo, remoting.GetLiteClientInfo)
	f.Handle(s.serveGroupInfo, remoting.GetLiteGroupInfo)
	f.Handle(s.serveDispatch, remoting.TriggerLiteDispatch)
}

func (s *Service) serveBrokerInfo(*frontend.Request) (remoting.Command, error) {
	store := s.broker.Journal.Store()
	census := store.Lites.Census()
	info := remoting.BrokerLiteInfo{
		StoreType: "default", MaxTopics: s.broker.Config().MaxLiteTopics, Lifetimes: map[string]int{}, Groups: s.groupsByParent(),
		Blocked: census.Blocked, Cursors: census.Cursors, BusyReaders: census.BusyReaders,
	}
	info.Topics, info.Subscriptions = store.Lites.Count()
	topics := store.Topics.All()
	for _, topic := range topics {
		if topic.HasLiteTopics() {
			info.Lifetimes[topic.Name] = lifetimeInMinutes(topic)
		}
	}
	info.Queues = info.Topics + len(topics)
	return remoting.JSONBody(info)
}

func lifetimeInMinutes(parent *state.Topic) int {
	return cmp.Or(int(math.Ceil(parent.LiteLifetime().Minutes())), -1)
}

func (s *Service) groupsByParent() map[string][]string {
	groups := map[string][]string{}
	for _, group := range s.broker.Journal.Store().Groups.All() {
		if parent := group.Lite().Parent; parent != "" {
			groups[parent] = append(groups[parent], group.Name)
		}
	}
	for _, names := range groups {
		slices.Sort(names)
	}
	return groups
}

func (s *Service) serveParentInfo(r *frontend.Request) (remoting.Command, error) {
	parent, err := s.parent(r.String("topic"))
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	table := s.broker.Journal.Store().Lites
	info := remoting.ParentTopicInfo{
		Topic: parent.Name, Lifetime: lifetimeInMinutes(parent), Topics: table.CountOf(parent.ID),
		Groups: append([]string{}, s.groupsByParent()[parent.Name]...),
	}
	info.BrokerTopics, _ = table.Count()
	return remoting.JSONBody(info)
}

func (s *Service) serveTopicInfo(r *frontend.Request) (remoting.Command, error) {
	info := remoting.LiteTopicInfo{Parent: r.String("parentTopic"), Name: r.String("liteTopic"), Subscribers: []remoting.LiteSubscriber{}}
	parent, err := s.parent(info.Parent)
	if err := cmp.Or(r.Err(), err, remoting.CheckLiteTopicName(info.Name)); err != nil {
		return frontend.Done(err)
	}
	store := s.broker.Journal.Store()
	if topic, exists := store.Lites.Named(parent.ID, []byte(info.Name)); exists {
		queue, err := store.Queue(parent.ID, topic.QueueID)
		if err != nil {
			return frontend.Done(s.broker.ReadFailed(err))
		}
		info.Offsets = remoting.TopicOffset{Min: queue.Min, Max: queue.Next, LastStored: topic.LastTime}
	}
	for _, reader := range store.Lites.ReadersOf(parent.ID, info.Name) {
		info.Subscribers = append(info.Subscribers, remoting.LiteSubscriber{Client: reader.Client, Group: reader.Group})
	}
	home, err := s.HomeOf(parent.Name, info.Name)
	if err != nil {
		return frontend.Done(err)
	}
	info.AtHome = home == s.broker.Config().BrokerName
	return remoting.JSONBody(info)
}

func (s *Service) serveClientInfo(r *frontend.Request) (remoting.Command, error) {
	info := remoting.LiteClientInfo{Parent: r.String("parentTopic"), Group: r.String("group"), Client: r.String("clientId"), Count: -1}
	listed := min(max(int(r.Int32Or("maxCount", MaxListed)), 0), MaxListed)
	b, err := s.bind(info.Group, info.Parent)
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	p, names := s.clients.presence(clientKey{info.Group, info.Client}), []string{}
	if !b.Wildcard || !p.heard.IsZero() {
		names = append(names, s.broker.Journal.Store().Lites.Names(b.reader(info.Client))...)
	}
	if len(names) > 0 || !p.heard.IsZero() {
		info.Count = len(names)
	}
	slices.Sort(names)
	info.Names, info.LastHeard, info.LastConsumed = names[:min(len(names), listed)], max(p.heard.UnixMilli(), -1), max(p.consumed.UnixMilli(), -1)
	return remoting.JSONBody(info)
}

func (s *Service) serveGroupInfo(r *frontend.Request) (remoting.Command, error) {
	b, err := s.bind(r.String("group"), "")
	info := remoting.LiteGroupInfo{
		Group: b.group, Parent: b.Parent, Name: r.StringOr("liteTopic", ""), Oldest: -1, ByLag: []remoting.LiteLag{}, ByAge: []remoting.LiteLag{},
	}
	listed := min(int(r.Int32Or("topK", 0)), MaxListed)
	switch err = cmp.Or(r.Err(), err); {
	case err != nil:
	case info.Name != "":
		err = s.lagIn(&b, &info)
	default:
		err = s.lagOverall(&b, &info, listed)
	}
	if err != nil {
		return frontend.Done(err)
	}
	return remoting.JSONBody(info)
}

func (s *Service) serveDispatch(r *frontend.Request) (remoting.Command, error) {
	b, err := s.bind(r.String("group"), "")
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	if client := r.StringOr("clientId", ""); client != "" {
		s.pops.StirReaders([]state.LiteReader{b.reader(client)})
	} else {
		s.pops.StirReaders(readersOf(s.broker.Journal.Store().Store, &b))
	}
	return frontend.Done(nil)
}
