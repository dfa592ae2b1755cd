package admin

import "github.com/apogee-mq/apogee/storage/state"

// GroupLag is what one group has yet to consume of one topic.
type GroupLag struct {
	Lag
	Group string
	Topic *state.Topic
}

// Lags visits every queue of every group, so it takes a while on a large broker. It is sorted by group and topic.
func (a *Admin) Lags() (lags []GroupLag, err error) {
	for _, group := range a.broker.Catalog.ListGroups().Items {
		progress, err := a.GroupProgress(group.Name)
		if err != nil {
			return nil, err
		}
		for _, topic := range progress.Topics {
			lags = append(lags, GroupLag{topic.Lag, group.Name, topic.Topic})
		}
	}
	return lags, nil
}
