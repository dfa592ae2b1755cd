package broker

import (
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// readingGroup returns a group that exists or, on a slave, one that its master would make on first use.
// That lets a new group read while the master is down. It does not block.
func (b *Broker) readingGroup(name string) (*remoting.GroupConfig, error) {
	group, err := b.Catalog.ExistingGroup(name)
	if err == nil || !b.Journal.Store().Follower || !b.Config().AutoCreateSubscriptionGroup {
		return group, err
	}
	assumed := remoting.NewGroupConfig(name)
	return &assumed, remoting.CheckGroupName(name)
}

// NextBroker is the id of the replica from which a group should pull after these records. It does not block.
func (b *Broker) NextBroker(groupName string, records []byte) int64 {
	cfg := b.Config()
	if !cfg.SlaveReadEnable {
		return remoting.MasterID
	}
	group, err := b.readingGroup(groupName)
	if err != nil {
		return remoting.MasterID
	}
	if _, end := b.Journal.Store().Extent(); len(records) > 0 && end-record.At(records).Position() > cfg.SlaveReadLag {
		return group.BrokerWhenSlow
	}
	return group.BrokerID
}
