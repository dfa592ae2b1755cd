package frontend

import (
	"encoding/json"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/remoting"
)

var errEmptyList = remoting.Errorf(remoting.InvalidParameter, "the list is empty")

func (f *Frontend) serveCatalog() {
	f.Handle(f.putTopic, remoting.UpdateTopic)
	f.Handle(f.putTopics, remoting.UpdateTopicList)
	f.Handle(f.deleteTopic, remoting.DeleteTopicInBroker)
	f.Handle(f.deleteTopics, remoting.DeleteTopicList)
	f.Handle(f.putGroup, remoting.UpdateGroup)
	f.Handle(f.putGroups, remoting.UpdateGroupList)
	f.Handle(f.deleteGroup, remoting.DeleteGroup)
	f.Handle(f.deleteGroups, remoting.DeleteGroupList)
	f.serveListings()
}

func (f *Frontend) putTopic(r *Request) (remoting.Command, error) {
	config := remoting.TopicConfig{
		Name: r.String("topic"), ReadQueues: r.Int32("readQueueNums"), WriteQueues: r.Int32("writeQueueNums"), Perm: r.Int32("perm"),
		FilterType: r.StringOr("topicFilterType", ""), SysFlag: r.Int32Or("topicSysFlag", 0), Order: r.BoolOr("order", false),
		Attributes: catalog.ParseAttributeChanges(r.StringOr("attributes", "")),
	}
	if r.Err() != nil {
		return Done(r.Err())
	}
	return Done(f.broker.Catalog.PutTopics(config))
}

func (f *Frontend) putTopics(r *Request) (remoting.Command, error) {
	var body struct {
		Topics []json.RawMessage `json:"topicConfigList"`
	}
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return Done(err)
	}
	configs, err := decodeEach(body.Topics, func() remoting.TopicConfig { return remoting.NewTopicConfig("", 16) })
	if err != nil {
		return Done(err)
	}
	return Done(f.broker.Catalog.PutTopics(configs...))
}

func (f *Frontend) deleteTopic(r *Request) (remoting.Command, error) {
	return Done(f.broker.Catalog.DeleteTopics(r.String("topic")))
}

func (f *Frontend) deleteTopics(r *Request) (remoting.Command, error) {
	var body struct {
		Names []string `json:"topicList"`
	}
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return Done(err)
	}
	if len(body.Names) == 0 {
		return Done(errEmptyList)
	}
	return Done(f.broker.Catalog.DeleteTopics(body.Names...))
}

func (f *Frontend) putGroup(r *Request) (remoting.Command, error) {
	return f.putEachGroup([]json.RawMessage{r.Body})
}

func (f *Frontend) putGroups(r *Request) (remoting.Command, error) {
	var body struct {
		Groups []json.RawMessage `json:"groupConfigList"`
	}
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return Done(err)
	}
	return f.putEachGroup(body.Groups)
}

func (f *Frontend) putEachGroup(bodies []json.RawMessage) (remoting.Command, error) {
	configs, err := decodeEach(bodies, func() remoting.GroupConfig { return remoting.NewGroupConfig("") })
	if err != nil {
		return Done(err)
	}
	return Done(f.broker.Catalog.PutGroups(configs...))
}

func (f *Frontend) deleteGroup(r *Request) (remoting.Command, error) {
	return Done(f.broker.DeleteGroups(r.BoolOr("cleanOffset", false), r.String("groupName")))
}

func (f *Frontend) deleteGroups(r *Request) (remoting.Command, error) {
	var body struct {
		Names  []string `json:"groupNameList"`
		Forget bool     `json:"cleanOffset"`
	}
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return Done(err)
	}
	if len(body.Names) == 0 {
		return Done(errEmptyList)
	}
	return Done(f.broker.DeleteGroups(body.Forget, body.Names...))
}

// decodeEach gives the fields that a body leaves out their defaults.
func decodeEach[T any](bodies []json.RawMessage, defaults func() T) ([]T, error) {
	if len(bodies) == 0 {
		return nil, errEmptyList
	}
	all := make([]T, len(bodies))
	for i, body := range bodies {
		all[i] = defaults()
		if err := remoting.DecodeBody(body, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
