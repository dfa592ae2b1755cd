package frontend

import (
	"cmp"
	"strconv"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxPage is the most topics or groups in one page of a listing, but for a last one that would be left alone.
const MaxPage = 2000

func (f *Frontend) serveListings() {
	f.Handle(f.allTopics, remoting.GetAllTopicConfig)
	f.Handle(f.allGroups, remoting.GetAllGroupConfig)
	f.Handle(f.topicConfig, remoting.GetTopicConfig)
	f.Handle(f.groupConfig, remoting.GetGroupConfig)
	f.Handle(f.systemTopics, remoting.GetSystemTopicsFromBroker)
}

func (f *Frontend) allTopics(r *Request) (remoting.Command, error) {
	listing := f.broker.Catalog.ListTopics()
	body := remoting.TopicConfigs{Table: map[string]remoting.TopicConfig{}, DataVersion: listing.Version}
	for _, topic := range page(r, listing.Items, "topicSeq", "maxTopicNum") {
		body.Table[topic.Name] = topic.TopicConfig
	}
	return pageResponse(r, body, "totalTopicNum", len(listing.Items))
}

func (f *Frontend) allGroups(r *Request) (remoting.Command, error) {
	listing := f.broker.Catalog.ListGroups()
	body := remoting.GroupConfigs{Table: map[string]remoting.GroupConfig{}, Forbidden: map[string]map[string]int32{}, DataVersion: listing.Version}
	for _, group := range page(r, listing.Items, "groupSeq", "maxGroupNum") {
		body.Table[group.Name] = *group
		for _, topic := range f.broker.Journal.Store().Groups.ForbiddenTopics(group.Name) {
			if body.Forbidden[group.Name] == nil {
				body.Forbidden[group.Name] = map[string]int32{}
			}
			body.Forbidden[group.Name][topic] = remoting.PermRead
		}
	}
	return pageResponse(r, body, "totalGroupNum", len(listing.Items))
}

// page is everything for a client that does not ask for pages. One that does starts again when the version changes.
func page[T any](r *Request, all []T, fromField, sizeField string) []T {
	from, size := int(r.Int32Or(fromField, -1)), int(r.Int32Or(sizeField, MaxPage))
	if from < 0 {
		return all
	}
	rest, size := all[min(from, len(all)):], min(max(size, 1), MaxPage)
	if len(rest) <= size+1 { // Java stops asking when one is left
		return rest
	}
	return rest[:size]
}

func pageResponse(r *Request, body any, totalField string, total int) (remoting.Command, error) {
	response, err := remoting.JSONBody(body)
	response.Fields = map[string]string{totalField: strconv.Itoa(total)}
	return response, cmp.Or(r.Err(), err)
}

func (f *Frontend) topicConfig(r *Request) (remoting.Command, error) {
	topic, err := f.broker.Topic(r.String("topic"))
	if err != nil {
		return Done(cmp.Or(r.Err(), err))
	}
	return remoting.JSONBody(topic.TopicConfig)
}

func (f *Frontend) groupConfig(r *Request) (remoting.Command, error) {
	group, err := f.broker.Catalog.ExistingGroup(r.String("group"))
	if err != nil {
		return Done(cmp.Or(r.Err(), err))
	}
	return remoting.JSONBody(group)
}

func (f *Frontend) systemTopics(*Request) (remoting.Command, error) {
	return remoting.JSONBody(remoting.TopicList{Topics: f.broker.Catalog.SystemTopics()})
}
