// Package broker joins a broker's actors and offers their operations to the front ends, so that each rule is written once.
//
// An operation blocks unless it says otherwise; only those that do not may run on an event loop.
package broker

import (
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/actors/offsets"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/stats"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/topic"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Broker is the running parts of one broker.
type Broker struct {
	Addr    netip.AddrPort // what clients dial
	Log     zerolog.Logger
	Tree    *supervise.Tree
	Journal *journal.Journal
	Catalog *catalog.Catalog
	Topics  *topic.Directory
	Offsets *offsets.Offsets
	Members *members.Table
	Stats   *stats.Stats
	Popped  ProgressSource // set while the broker starts

	config *liveConfig
	intake intake
	pulled *pulled
	damage zerolog.Logger
}

// New starts the actors that work on a journal. Set Catalog.Routes before changing a topic.
func New(cfg settings.Config, addr netip.AddrPort, tree *supervise.Tree, j *journal.Journal, log zerolog.Logger) *Broker {
	b := &Broker{Addr: addr, Log: log, Tree: tree, Journal: j, intake: newIntake(cfg.BrokerClusterName), damage: sampled(log)}
	b.config = &liveConfig{journal: j, configured: cfg}
	j.Observe(b.config)
	b.config.Recovered()
	b.config.overrides().Report(cfg, settings.Broker, log)
	b.pulled = newPulled(j)
	b.Catalog = &catalog.Catalog{Journal: j, Config: b.Config}
	b.Stats = stats.New(func() *state.State { return j.Store().State }, time.Now)
	j.Observe(b.Catalog)
	j.Observe(b.Stats)
	b.Topics = topic.NewDirectory(tree, j, b.Config, b.Catalog.AutoCreateTopic)
	b.Offsets = offsets.Start(tree, j)
	b.Members = members.NewTable(log, func(name string) bool {
		group := j.Store().Groups.Named(name)
		return group == nil || group.NotifyConsumerIDsChange
	})
	b.Members.ExpireSilent(tree, cfg.ClientExpiry)
	return b
}

// Topic returns a topic or says that there is none. It does not block.
func (b *Broker) Topic(name string) (*state.Topic, error) {
	if t := b.Journal.Store().Topics.Named(name); t != nil {
		return t, nil
	}
	return nil, remoting.Errorf(remoting.TopicNotExist, "topic %.300q does not exist on broker %s", name, b.Config().BrokerName)
}

// DeleteGroups removes groups and, if forget is set, their offsets.
func (b *Broker) DeleteGroups(forget bool, names ...string) error {
	// Offsets that are only in memory would outlive the group.
	if err := b.Offsets.Save(); err != nil {
		return err
	}
	return b.Catalog.DeleteGroups(forget, names...)
}
