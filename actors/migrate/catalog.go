package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/state"
)

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }

// declare makes the topics and groups, once. It dates them like the first message, since the log's time cannot go back.
func (m *migration) declare(epochMillis int64) error {
	if m.declared {
		return nil
	}
	m.declared = true
	m.store.Reach(epochMillis)
	names := map[string]string{}
	for _, name := range sortedKeys(m.source.Topics) {
		if config, carried := m.admitTopic(name); carried {
			m.store.Add(state.AppendPutTopic(nil, config, false))
			names[name] = config.Name
		}
	}
	for _, name := range sortedKeys(m.source.Groups) {
		m.declareGroup(name)
	}
	if err := m.store.Flush(); err != nil {
		return err
	}
	for old, name := range names {
		m.topics[old] = &topic{Topic: m.store.Topics.Named(name), name: []byte(name), oldName: old, queues: map[int32]*queue{}}
	}
	m.declareRelations()
	return m.checkLimits()
}

func (m *migration) admitTopic(name string) (config remoting.TopicConfig, carried bool) {
	isBuiltIn := catalog.IsSystemTopic(name) && name != catalog.AbandonedTransactionsTopic
	// A broker makes these two for itself, and the name of its host may be none that a topic can have.
	isUnused := len(m.source.Queues(name)) == 0 && (name == "BenchmarkTest" || strings.Contains(name, "."))
	if isBuiltIn || isUnused || strings.HasPrefix(name, rocketmq.LightQueuePrefix) {
		return config, false
	}
	config = m.source.Topics[name]
	if config.Name = name; strings.HasPrefix(name, remoting.RetryPrefix) {
		config.Name = strings.ReplaceAll(name, "+", "|") // enableRetryTopicV2 makes names that no client may use
	}
	if _, taken := m.source.Topics[config.Name]; taken && config.Name != name {
		m.left.note("topic %s, whose name here would be that of topic %s", name, config.Name)
		return config, false
	}
	config.Perm &= remoting.PermRead | remoting.PermWrite | remoting.PermInherit
	// There it counts only in tiered storage, so here it must not take messages early.
	if keep := config.ReserveTime(); keep > 0 && keep < m.Config.FileReservedTime {
		m.left.note("the %s of topic %s, which keeps its messages for fileReservedTime", remoting.AttributeReserveTime, name)
		config.Attributes = maps.Clone(config.Attributes)
		delete(config.Attributes, remoting.AttributeReserveTime)
	}
	dropped, err := catalog.AdmitTopic(&config)
	if err != nil {
		m.left.note("topic %.300s: %v", name, err)
		return config, false
	}
	for _, attribute := range dropped {
		if attribute == "cleanup.policy=COMPACTION" {
			m.left.note("the compaction of topic %s: it keeps the messages that are still in the commit log, and they expire like any others", name)
		} else {
			m.left.note("attribute %.200s of topic %s", attribute, name)
		}
	}
	return config, true
}

func (m *migration) declareGroup(name string) {
	if strings.HasPrefix(name, rocketmq.SystemGroupPrefix) {
		return
	}
	config := m.source.Groups[name]
	config.Name = name
	dropped, err := catalog.AdmitGroup(&config)
	if err != nil {
		m.left.note("group %.300s: %v", name, err)
		return
	}
	for _, attribute := range dropped {
		m.left.note("attribute %.200s of group %s", attribute, name)
	}
	m.store.Add(state.AppendPutGroup(nil, config, false))
	m.groups[name] = true
}

func (m *migration) declareRelations() {
	for group, topics := range m.source.Forbidden {
		for name, bits := range topics {
			if t := m.topics[name]; t != nil && bits&remoting.PermRead != 0 {
				m.store.Add(state.AppendForbid(nil, group, t.ID, true))
			}
		}
	}
	for name, groups := range m.source.Modes {
		for group, mode := range groups {
			if t := m.topics[name]; t != nil {
				m.store.Add(state.AppendConsumeMode(nil, group, t.ID, state.ConsumeMode{Pop: mode.Mode == "POP", Share: mode.Share}))
			}
		}
	}
}

func (m *migration) checkLimits() error {
	topics, queues := m.store.Topics.Count()
	groups := m.store.Groups.Count()
	m.counts.Topics, m.counts.Groups = int64(topics), int64(groups)
	for _, limit := range []struct {
		key         string
		count, most int
	}{{"maxTopics", topics, m.Config.MaxTopics}, {"maxQueues", queues, m.Config.MaxQueues}, {"maxGroups", groups, m.Config.MaxGroups}} {
		if limit.count > limit.most {
			return fmt.Errorf("%s is %d, and the store needs %d; raise it", limit.key, limit.most, limit.count)
		}
	}
	return nil
}
