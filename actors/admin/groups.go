package admin

import (
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// CloneOffsets puts a group where another stands, in one topic or, if topicName is empty, in all but the source's
// retry topic. With onlySubscribed it leaves out the topics that the source's members have dropped. It makes the
// destination if groups are made on first use, and the destination's running consumers follow at once.
func (a *Admin) CloneOffsets(source, destination, topicName string, onlySubscribed bool) error {
	if err := a.broker.Offsets.Save(); err != nil {
		return err
	}
	store, subscribed := a.broker.Journal.Store(), a.TopicsOf(source)
	byTopic := map[string][]state.Commit{}
	for _, c := range store.Offsets.OfGroup(source) {
		switch topic := store.Topics.WithID(c.TopicID); {
		case topic == nil:
		case topicName != "" && topic.Name != topicName, topicName == "" && topic.Name == remoting.RetryPrefix+source:
		case onlySubscribed && !slices.ContainsFunc(subscribed, func(t *state.Topic) bool { return t.ID == c.TopicID }):
		default:
			c.Group = destination
			byTopic[topic.Name] = append(byTopic[topic.Name], c)
		}
	}
	if len(byTopic) == 0 {
		return remoting.Errorf(remoting.QueryNotFound, "group %.200q has no such offsets on this broker", source)
	}
	if _, err := a.broker.Catalog.Group(destination); err != nil {
		return err
	}
	for name, commits := range byTopic {
		if err := a.broker.MoveOffsets(destination, name, commits); err != nil {
			return err
		}
	}
	return nil
}

// SetReadable forbids a group to read a topic, or allows it again. That lasts until either is deleted.
func (a *Admin) SetReadable(group, topicName string, readable bool) error {
	topic, err := a.groupsTopic(group, topicName)
	if err != nil {
		return err
	}
	defer a.broker.Topics.Wake(topicName)
	return a.broker.Journal.Commit(state.AppendForbid(nil, group, topic.ID, !readable))
}

// IsReadable tells what [Admin.SetReadable] has set.
func (a *Admin) IsReadable(group, topicName string) (bool, error) {
	topic, err := a.groupsTopic(group, topicName)
	return err == nil && !a.broker.Journal.Store().Groups.Forbidden(group, topic.ID), err
}

func (a *Admin) groupsTopic(group, topicName string) (*state.Topic, error) {
	if _, err := a.broker.Catalog.ExistingGroup(group); err != nil {
		return nil, err
	}
	return a.broker.Topic(topicName)
}
