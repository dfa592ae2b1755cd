package admin

import (
	"context"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// PurgeTopic drops, on every broker, the messages that a topic stored before a time or [remoting.PurgeEverything], and counts them.
func (c *Client) PurgeTopic(ctx context.Context, topic string, before int64) (purged int64, err error) {
	masters, err := c.MastersOf(ctx, topic)
	if err != nil {
		return 0, err
	}
	request := Request(remoting.PurgeTopic, "topic", topic, "before", before)
	counts, err := Each(masters, func(b Broker) (int64, error) { return c.askNumber(ctx, b.Addr, request, "purged") })
	for _, count := range counts {
		purged += count
	}
	return purged, err
}
