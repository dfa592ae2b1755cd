package state

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendPutGroup encodes an entry that makes a group, or, if replace is set, changes one that exists.
func AppendPutGroup(dst []byte, config remoting.GroupConfig, replace bool) []byte {
	var w varint.Writer
	w.Int(boolInt(replace))
	saveGroupConfig(&w, &config)
	return entry.Append(dst, entry.PutGroup, 0, w)
}

// AppendDeleteGroup encodes an entry that removes a group and, if forget is set, how far it has consumed.
func AppendDeleteGroup(dst []byte, name string, forget bool) []byte {
	var w varint.Writer
	w.String(name)
	w.Int(boolInt(forget))
	return entry.Append(dst, entry.DeleteGroup, 0, w)
}

func decodeDeleteGroup(e entry.Stored) (name string, forget bool, err error) {
	r := varint.NewReader(e.Payload())
	return r.Text(), r.Int() != 0, r.Err()
}

// Groups is the table of consumer groups. The settings that it returns never change; an update replaces them.
type Groups struct {
	state     *State
	byName    map[string]*remoting.GroupConfig
	forbidden map[string]map[uint32]bool // the topics that a group may not read
}

func newGroups(s *State) *Groups {
	return &Groups{state: s, byName: map[string]*remoting.GroupConfig{}, forbidden: map[string]map[uint32]bool{}}
}

// Named returns a group, or nil.
func (g *Groups) Named(name string) *remoting.GroupConfig {
	g.state.mu.RLock()
	defer g.state.mu.RUnlock()
	return g.byName[name]
}

// All lists the groups in no order.
func (g *Groups) All() []*remoting.GroupConfig {
	g.state.mu.RLock()
	defer g.state.mu.RUnlock()
	return slices.Collect(maps.Values(g.byName))
}

// Count counts the groups.
func (g *Groups) Count() int {
	g.state.mu.RLock()
	defer g.state.mu.RUnlock()
	return len(g.byName)
}

func (g *Groups) kinds() []entry.Kind {
	return []entry.Kind{entry.PutGroup, entry.DeleteGroup, entry.ForbidGroup, entry.DeleteTopic}
}

func (g *Groups) apply(e entry.Stored) error {
	switch e.Kind() {
	case entry.ForbidGroup:
		return g.applyForbid(e)
	case entry.DeleteTopic:
		for group := range g.forbidden {
			g.allow(group, e.TopicID())
		}
		return nil
	case entry.DeleteGroup:
		name, _, err := decodeDeleteGroup(e)
		delete(g.byName, name)
		delete(g.forbidden, name)
		return err
	}
	r := varint.NewReader(e.Payload())
	if replace, config := r.Int() != 0, restoreGroupConfig(r); replace || g.byName[config.Name] == nil {
		g.byName[config.Name] = config
	}
	return r.Err()
}

func (g *Groups) save(w *varint.Writer) {
	for _, config := range g.byName {
		saveGroupConfig(w, config)
		w.Len(len(g.forbidden[config.Name]))
		for topicID := range g.forbidden[config.Name] {
			w.Int(int64(topicID))
		}
	}
}

func (g *Groups) restore(r *varint.Reader) error {
	for r.More() {
		config := restoreGroupConfig(r)
		g.byName[config.Name] = config
		for range r.Len() {
			g.forbid(config.Name, uint32(r.Int()))
		}
	}
	return r.Err()
}

func saveGroupConfig(w *varint.Writer, c *remoting.GroupConfig) {
	w.String(c.Name)
	w.Int(boolInt(c.ConsumeEnable), boolInt(c.ConsumeFromMinEnable), boolInt(c.ConsumeBroadcastEnable),
		boolInt(c.ConsumeOrderly), boolInt(c.NotifyConsumerIDsChange),
		int64(c.RetryQueues), int64(c.RetryMaxTimes), c.BrokerID, c.BrokerWhenSlow, int64(c.SysFlag), int64(c.ConsumeTimeoutMinutes))
	w.Bytes(c.RetryPolicy)
	saveStrings(w, c.Attributes)
}

func restoreGroupConfig(r *varint.Reader) *remoting.GroupConfig {
	return &remoting.GroupConfig{
		Name:          r.Text(),
		ConsumeEnable: r.Int() != 0, ConsumeFromMinEnable: r.Int() != 0, ConsumeBroadcastEnable: r.Int() != 0,
		ConsumeOrderly: r.Int() != 0, NotifyConsumerIDsChange: r.Int() != 0,
		RetryQueues: int32(r.Int()), RetryMaxTimes: int32(r.Int()), BrokerID: r.Int(), BrokerWhenSlow: r.Int(),
		SysFlag: int32(r.Int()), ConsumeTimeoutMinutes: int32(r.Int()),
		RetryPolicy: append([]byte(nil), r.Bytes()...), Attributes: restoreStrings(r),
	}
}
