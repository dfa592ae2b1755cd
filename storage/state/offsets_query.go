package state

import (
	"maps"
	"slices"
)

// TopicsOf lists the topics in which a group has an offset, in no order.
func (o *Offsets) TopicsOf(group string) []uint32 {
	o.state.mu.RLock()
	defer o.state.mu.RUnlock()
	return slices.Collect(maps.Keys(o.byGroup[group]))
}

// GroupsOf lists the groups that exist and have an offset in a topic, in no order.
func (o *Offsets) GroupsOf(topicID uint32) (groups []string) {
	o.state.mu.RLock()
	defer o.state.mu.RUnlock()
	for group, topics := range o.byGroup {
		if topics[topicID] != nil && o.state.Groups.byName[group] != nil {
			groups = append(groups, group)
		}
	}
	return groups
}
