package lite

import (
	"maps"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

const maxClientIDSize = 1024

type clientKey struct{ group, id string }

// presence is what is known of a client beyond the log.
type presence struct {
	heard, consumed time.Time
	peer            messages.Peer // the way to tell it of a loss
}

// clients is who has been heard from lately.
type clients struct {
	mu    sync.Mutex
	byKey map[clientKey]presence
}

func checkClientID(id string) error {
	if id == "" || id == state.AllLiteTopics || len(id) > maxClientIDSize {
		return remoting.Errorf(remoting.InvalidParameter, "a client id has 1 to %d bytes and is not *, unlike %.100q", maxClientIDSize, id)
	}
	return nil
}

// hear notes a request of a client, and of the reader that it shares, if any.
func (c *clients) hear(reader state.LiteReader, id string, peer messages.Peer, limit int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.byKey[clientKey{reader.Group, id}]; !known && len(c.byKey) >= limit {
		return remoting.Errorf(remoting.TooManyLiteSubscriptions, "this broker has its limit of %d lite consumers (maxLiteSubscriptionCount)", limit)
	}
	for _, key := range [...]clientKey{{reader.Group, id}, {reader.Group, reader.Client}} {
		p := c.byKey[key]
		if p.heard = time.Now(); key.id == id {
			p.peer = peer
		}
		c.byKey[key] = p
	}
	return nil
}

func (c *clients) noteConsumed(key clientKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, known := c.byKey[key]; known {
		p.consumed = time.Now()
		c.byKey[key] = p
	}
}

func (c *clients) presence(key clientKey) presence {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byKey[key]
}

func (c *clients) forgetSilent(since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byKey, func(_ clientKey, p presence) bool { return p.heard.Before(since) })
}

// Applied tells clients of the lite topics that they have lost. One that misses this is told again when it next lists its set.
func (c *clients) Applied(changes state.Changes) {
	for _, loss := range changes.Lites.Lost {
		if peer := c.presence(clientKey{loss.Group, loss.Client}).peer; peer != nil {
			peer.Notify(remoting.Command{Code: remoting.NotifyUnsubscribeLite, Fields: map[string]string{
				"liteTopic": loss.Name, "consumerGroup": loss.Group, "clientId": loss.Client,
			}})
		}
	}
}

func (c *clients) Recovered() {}
