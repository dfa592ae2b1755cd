package broker

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/spawn"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/state"
)

// Limits on one pull.
const (
	MaxPullBytes = 1 << 20 // unless its first message is larger
	MaxHold      = 2 * time.Minute
)

// crowdedPause slows a client that is told to ask again because too much is waiting to be sent.
const crowdedPause = 20 * time.Millisecond

// pull is a pull being served. It looks at the store until it has an answer, and is held in between.
type pull struct {
	*messages.Pull
	broker   *Broker
	asked    int64 // Offset moves on from here, past what the filter rejects
	lite     bool
	held     bool
	answered bool
}

// Pull serves a pull. It does not block.
func (b *Broker) Pull(request *messages.Pull) {
	p := &pull{Pull: request, broker: b, asked: request.Offset}
	if store := b.Journal.Store(); store.Follower || store.Groups.Named(p.Group) != nil {
		p.start()
		return
	}
	go func() {
		if _, err := b.Catalog.Group(p.Group); err != nil {
			p.Puller.Fail(err)
			return
		}
		p.start()
	}()
}

func (p *pull) start() {
	topic, err := p.broker.Readable(p.Group, p.Topic, p.QueueID)
	if err != nil {
		p.Puller.Fail(err)
		return
	}
	if p.Commit >= 0 && topic.ID != 0 {
		p.broker.Offsets.Commit(nil, state.Commit{Cursor: p.cursor(topic), Offset: p.Commit})
	}
	if p.atEnd() && p.mayHold() {
		p.hold()
	} else {
		spawn.Go(p.look)
	}
}

// Readable returns a topic if a group may read that queue of it, or any for [messages.AnyQueue]. The group's
// retry topic is readable, as an empty one with ID 0, before it exists. It does not block.
func (b *Broker) Readable(groupName, topicName string, queueID int32) (*state.Topic, error) {
	group, err := b.readingGroup(groupName)
	if err != nil {
		return nil, err
	}
	topic, err := b.Topic(topicName)
	if err != nil {
		if topicName != remoting.RetryPrefix+groupName {
			return nil, err
		}
		topic = &state.Topic{TopicConfig: remoting.NewTopicConfig(topicName, 1)}
	}
	switch perm := b.Config().BrokerPermission; {
	case perm&remoting.PermRead == 0:
		return nil, remoting.Errorf(remoting.NoPermission, "this broker serves no reads: its brokerPermission is %d", perm)
	case !group.ConsumeEnable:
		return nil, remoting.Errorf(remoting.NoPermission, "group %s may not consume: its consumeEnable is off", groupName)
	case b.Journal.Store().Groups.Forbidden(groupName, topic.ID):
		return nil, remoting.Errorf(remoting.NoPermission, "group %s is forbidden to read topic %s", groupName, topicName)
	case topic.Perm&remoting.PermRead == 0:
		return nil, remoting.Errorf(remoting.NoPermission, "topic %s may not be read: its perm is %d", topicName, topic.Perm)
	case queueID < messages.AnyQueue || queueID >= topic.ReadQueues:
		return nil, remoting.Errorf(remoting.InvalidParameter, "topic %s has no queue %d to read: it has %d", topicName, queueID, topic.ReadQueues)
	}
	return topic, nil
}

func (p *pull) atEnd() bool {
	store := p.broker.Journal.Store()
	topic := store.Topics.Named(p.Topic)
	if topic == nil {
		return p.Offset == 0 || store.Follower
	}
	next := store.Topics.Queue(topic.ID, p.QueueID).Next
	if store.Follower {
		return p.Offset >= next
	}
	_, reset := store.Resets.Pending(p.cursor(topic))
	return p.Offset == next && !reset
}

func (p *pull) cursor(topic *state.Topic) state.Cursor {
	return state.Cursor{Group: p.Group, TopicID: topic.ID, QueueID: p.QueueID}
}

func (p *pull) mayHold() bool {
	return !p.HoldUntil.IsZero() && time.Now().Before(p.HoldUntil) && !p.broker.Topics.Draining()
}

func (p *pull) hold() {
	p.held = true
	p.broker.Topics.Open(p.Topic).Hold(&messages.Hold{
		QueueID: p.QueueID, Until: p.HoldUntil, Asker: p.Asker, Ready: func() bool { return !p.atEnd() }, Resume: p.look,
	})
}

// look runs on a goroutine of its own, since reading may wait for the disk.
func (p *pull) look() {
	defer func() {
		if reason := recover(); reason != nil {
			p.broker.Log.Error().Any("error", reason).Bytes("stack", debug.Stack()).Msg("a pull failed")
			if !p.answered {
				p.Puller.Fail(fmt.Errorf("the pull failed: %v", reason))
			}
		}
	}()
	// A read could take the notice of a reset from the consumer that comes after this one.
	if p.Asker != nil && p.Asker.Err() != nil {
		p.answered = true
		p.Puller.Deliver(messages.PullResult{Status: remoting.PullNotFound, Next: p.asked})
		return
	}
	result, err := p.read()
	if errors.Is(err, commitlog.ErrGone) { // expiry or recovery came between the index and the log
		result, err = p.read()
	}
	switch {
	case err != nil:
		p.answered = true
		p.broker.Journal.Store().NoteDamage(err)
		p.Puller.Fail(p.broker.ReadFailed(err))
	case result.Status != remoting.PullNotFound:
		p.deliver(result)
	case p.mayHold() && (p.held || p.Offset == p.asked):
		p.hold()
	default:
		if p.Offset != p.asked {
			result.Status = remoting.PullRetryImmediately
		}
		p.deliver(result)
	}
}

func (p *pull) deliver(result messages.PullResult) {
	if p.answered = true; len(result.Records) == 0 {
		p.broker.Stats.Delivered(p.Group, 0, 0, 0)
	}
	p.Puller.Deliver(result)
}

// read gives PullNotFound when nothing that the filter wants lies between the offset and the queue's end.
func (p *pull) read() (result messages.PullResult, err error) {
	checked := p.QueueID
	if p.lite {
		checked = messages.AnyQueue
	}
	topic, err := p.broker.Readable(p.Group, p.Topic, checked)
	if err != nil {
		return result, err
	}
	store := p.broker.Journal.Store()
	queue, err := store.Queue(topic.ID, p.QueueID)
	if err != nil {
		return result, err
	}
	result = messages.PullResult{Status: remoting.PullNotFound, Next: p.Offset, Min: queue.Min, Max: queue.Next}
	switch resetTo, reset, err := p.broker.takeReset(p.cursor(topic)); {
	case err != nil:
		return result, err
	case reset && (resetTo != p.asked || resetTo != p.Offset):
		result.Status, result.Next = remoting.PullOffsetMoved, resetTo
		return result, nil
	case store.Follower && p.Offset > queue.Next: // the master is ahead, and "moved" would rewind the consumer
		return result, nil
	case store.Follower && p.Offset < queue.Min:
		result.Status, result.Next = remoting.PullRetryImmediately, queue.Min
		return result, nil
	case p.Offset < queue.Min || p.Offset > queue.Next:
		result.Status, result.Next = remoting.PullOffsetMoved, min(max(p.Offset, queue.Min), queue.Next)
		return result, nil
	}
	if p.Offset < queue.Next {
		err = p.fetch(topic.ID, &queue, &result)
		if !p.lite && (!store.Follower || store.Groups.Named(p.Group) != nil) { // nothing bounds the groups that a slave only assumes
			p.broker.pulled.reach(p.cursor(topic), result.Next)
		}
	}
	return result, err
}

func (p *pull) fetch(topicID uint32, queue *storage.Queue, result *messages.PullResult) error {
	queue.Reader = p.Group
	fetch, err := queue.Fetch(p.Offset, p.MaxMessages, min(p.MaxBytes, MaxPullBytes), p.Filter)
	if err != nil {
		return err
	}
	defer fetch.Release()
	if fetch.Size > 0 {
		if !p.Puller.Reserve(fetch.Size) {
			time.Sleep(crowdedPause)
			result.Status = remoting.PullRetryImmediately
			return nil
		}
		buf := byteslice.Get(fetch.Size)
		records, err := fetch.Read(buf, p.MaxMessages)
		if len(records) > 0 {
			p.broker.Stats.Delivered(p.Group, topicID, len(fetch.Slots), len(records))
			result.Status, result.Next, result.Records, result.Reserved = remoting.Success, fetch.Next, records, fetch.Size
			return nil
		}
		byteslice.Put(buf)
		if p.Puller.Unreserve(fetch.Size); err != nil {
			return err
		}
	}
	if p.Offset, result.Next = fetch.Next, fetch.Next; fetch.Next < queue.Next {
		result.Status = remoting.PullRetryImmediately
	}
	return nil
}
