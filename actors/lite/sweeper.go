package lite

import (
	"time"

	"github.com/apogee-mq/apogee/actors/decider"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/storage/state"
)

// perAppend bounds how long one append of a sweep holds up the messages behind it.
const perAppend = 2048

// sweeper removes idle lite topics and the sets of silent clients. It has one append under way at a time. A restart
// loses the rest of a sweep, and gives every client its full time again.
type sweeper struct {
	*decider.Context
	service *Service
	born    time.Time
	next    time.Time
	queued  [][]byte
}

func (s *Service) newSweeper(ctx *decider.Context) decider.Core {
	now := time.Now()
	return &sweeper{Context: ctx, service: s, born: now, next: now.Add(s.broker.Config().LiteCheckInterval)}
}

func (w *sweeper) Receive(message any) {
	if _, ok := message.(supervise.Wake); !ok || len(w.queued) > 0 {
		return
	}
	if now := time.Now(); !now.Before(w.next) {
		w.next = now.Add(w.service.broker.Config().LiteCheckInterval)
		w.planTopics(now)
		w.planReaders(now)
	}
	w.proceed()
}

func (w *sweeper) proceed() {
	if len(w.queued) == 0 {
		w.queued = nil
		w.Self.WakeBy(w.next)
		return
	}
	w.Append(w.queued[0], func(err error) {
		if err == nil && len(w.queued) > 0 {
			w.queued = w.queued[1:]
			w.proceed()
		}
	})
}

func (w *sweeper) Abandon(error) { w.queued = nil }

func (w *sweeper) planTopics(now time.Time) {
	if count, _ := w.Store.Lites.Count(); count == 0 {
		return
	}
	for _, parent := range w.Store.Topics.All() {
		if parent.LiteLifetime() == 0 {
			continue
		}
		idleSince := now.Add(-max(parent.LiteLifetime(), w.service.broker.Config().MinLiteLifetime)).UnixMilli()
		var idle []state.LiteTopic
		flush := func() {
			if len(idle) > 0 {
				w.queued, idle = append(w.queued, state.AppendLitesExpired(nil, parent.ID, idle)), idle[:0]
			}
		}
		for topic := range w.Store.Lites.All(parent.ID) {
			if topic.LastTime > idleSince {
				continue
			}
			if idle = append(idle, topic); len(idle) == perAppend {
				flush()
			}
		}
		flush()
	}
}

func (w *sweeper) planReaders(now time.Time) {
	clients, silentSince := &w.service.clients, now.Add(-w.service.broker.Config().LiteClientExpiry)
	if clients.forgetSilent(silentSince); w.born.After(silentSince) {
		return
	}
	var entries []byte
	names := 0
	for _, reader := range w.Store.Lites.Readers() {
		if clients.presence(clientKey{reader.Group, reader.Client}).heard.IsZero() || !w.isBound(reader) {
			change := state.LiteSubscription{LiteReader: reader, Drop: w.Store.Lites.Names(reader)}
			if entries, names = state.AppendLiteSubscription(entries, &change), names+len(change.Drop); names >= perAppend {
				w.queued, entries, names = append(w.queued, entries), nil, 0
			}
		}
	}
	if entries != nil {
		w.queued = append(w.queued, entries)
	}
}

// isBound is false for a set that its client no longer receives from, since the group's attributes have changed.
func (w *sweeper) isBound(reader state.LiteReader) bool {
	b, err := w.service.bind(reader.Group, "")
	return err == nil && b.reader(reader.Client) == reader
}
