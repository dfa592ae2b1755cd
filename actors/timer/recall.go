package timer

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// errStale means that a timer fired or was carried, or the store recovered, between finding the timer and recalling it.
var errStale = errors.New("the timer must be looked up again")

// handle names a timer to its producer. Clients read the broker's name from it.
type handle struct {
	topic, broker []byte
	due           int64
	uniqueKey     []byte
}

func (h handle) encode() string {
	var plain, encoded [256]byte
	b := append(append(plain[:0], "v1 "...), h.topic...)
	b = append(append(b, ' '), h.broker...)
	b = strconv.AppendInt(append(b, ' '), h.due, 10)
	b = append(append(b, ' '), h.uniqueKey...)
	return string(base64.URLEncoding.AppendEncode(encoded[:0], b))
}

func decodeHandle(text string) (handle, error) {
	plain, err := base64.URLEncoding.DecodeString(text)
	if parts := bytes.SplitN(plain, []byte(" "), 5); err == nil && len(parts) == 5 && string(parts[0]) == "v1" {
		if due, ok := remoting.ParseInt(parts[3]); ok && due != never {
			return handle{parts[1], parts[2], due, parts[4]}, nil
		}
	}
	return handle{}, remoting.Errorf(remoting.IllegalOperation, "%.80q is not a recall handle", text)
}

// BrokerOf names the broker that has the timer of a recall handle.
func BrokerOf(recallHandle string) (string, error) {
	h, err := decodeHandle(recallHandle)
	return string(h.broker), err
}

type recall struct {
	answer
	store   *pipeline.Generation // in which the timers were found
	topicID uint32
	timers  []entry.TimerKey
	since   int64 // none of them was recalled below this position
}

// Recall sees to it that a timer never fires, and returns its message's unique key. Repeating it does no harm.
func (t *Timers) Recall(topicName, recallHandle string) (uniqueKey string, err error) {
	topic, err := t.broker.Topic(topicName)
	if err != nil {
		return "", err
	}
	h, err := decodeHandle(recallHandle)
	if err != nil {
		return "", err
	}
	if name := t.broker.Config().BrokerName; string(h.topic) != topicName || string(h.broker) != name {
		return "", remoting.Errorf(remoting.IllegalOperation, "the handle is for topic %.300q on broker %.200q, not %s on %s", h.topic, h.broker, topicName, name)
	}
	for {
		if err := t.recall(topic.ID, h); !errors.Is(err, errStale) {
			return string(h.uniqueKey), t.broker.ReadFailed(err)
		}
	}
}

// recall searches on the caller's goroutine, so that firing does not wait for it.
func (t *Timers) recall(topicID uint32, h handle) error {
	if h.due <= time.Now().UnixMilli() {
		return remoting.Errorf(remoting.IllegalOperation, "the timer is already due")
	}
	store := t.broker.Journal.Store()
	request := &recall{answer: make(answer, 1), store: store, topicID: topicID, since: store.Timers.View().End}
	// A send that was retried may have left more than one.
	found, err := store.FindTimers(topicID, h.due, h.uniqueKey)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return remoting.Errorf(remoting.IllegalOperation, "no pending timer has that handle")
	}
	for _, key := range found {
		recalled, err := store.TimerRecalled(key, key.Position)
		if err != nil {
			return err
		}
		if !recalled {
			request.timers = append(request.timers, key)
		}
	}
	t.actor.Send(request)
	return <-request.answer
}

// recall appends all the recalls that wait.
func (c *core) recall() {
	if len(c.recalls) == 0 {
		return
	}
	var entries []byte
	var accepted []*recall
	appended := map[entry.TimerKey]bool{}
	for _, request := range c.recalls {
		pending, err := c.stillPending(request)
		if err != nil {
			request.Fail(err)
			continue
		}
		for _, key := range pending {
			if !appended[key] {
				entries, appended[key] = entry.AppendTimerRecalled(entries, request.topicID, key), true
			}
		}
		accepted = append(accepted, request)
	}
	c.recalls = nil
	c.append(entries, func(err error) {
		for _, request := range accepted {
			request.Fail(err)
		}
	})
}

func (c *core) stillPending(request *recall) (pending []entry.TimerKey, err error) {
	if request.store != c.ctx.Store {
		return nil, errStale
	}
	passed := c.ctx.Store.Timers.View().Passed
	for _, key := range request.timers {
		if passed.Covers(key) {
			return nil, errStale
		}
		recalled, err := c.ctx.Store.TimerRecalled(key, request.since)
		if err != nil {
			return nil, err
		}
		if !recalled {
			pending = append(pending, key)
		}
	}
	return pending, nil
}
