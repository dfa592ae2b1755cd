package catalog

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// AdmitTopic checks the settings of another broker's topic. It removes and lists the attributes that are not honoured here.
func AdmitTopic(config *remoting.TopicConfig) (dropped []string, err error) {
	config.Attributes, dropped = admitAttributes(config.Attributes, checkTopicAttribute)
	return dropped, checkTopic(config)
}

// AdmitGroup is [AdmitTopic] for a group.
func AdmitGroup(config *remoting.GroupConfig) (dropped []string, err error) {
	config.Attributes, dropped = admitAttributes(config.Attributes, checkGroupAttribute)
	return dropped, checkGroup(config)
}

func admitAttributes(all map[string]string, check func(key, value string) error) (kept map[string]string, dropped []string) {
	kept = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if check(key, all[key]) == nil {
			kept[key] = all[key]
		} else {
			dropped = append(dropped, key+"="+all[key])
		}
	}
	return kept, dropped
}
