package broker

import (
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// clientResetPause is when Go and Java 4 clients, which sleep 10 s on hearing of a reset, have let go of their
// queues. Unless they are told to, they take them up again only at their next rebalance.
const clientResetPause = 10500 * time.Millisecond

// Reset asks to move a group's place in a topic.
type Reset struct {
	Group, Topic string
	QueueID      int32 // or [messages.AnyQueue] for all
	Time         int64 // epoch milliseconds; negative for the end
	Offset       int64 // goes before Time unless it is negative
}

// ResetOffsets moves a group, online or not, and returns where to. Running consumers follow at once.
func (b *Broker) ResetOffsets(r Reset) (map[remoting.MessageQueue]int64, error) {
	commits, err := b.planReset(r)
	if err != nil {
		return nil, err
	}
	return b.move(r, commits)
}

// MoveOffsets is [Broker.ResetOffsets] to offsets that the caller has chosen, all of one group and topic.
func (b *Broker) MoveOffsets(group, topic string, commits []state.Commit) error {
	_, err := b.move(Reset{Group: group, Topic: topic}, commits)
	return err
}

func (b *Broker) move(r Reset, commits []state.Commit) (map[remoting.MessageQueue]int64, error) {
	// Each member of a broadcasting group keeps its own offsets, so each is told; a pull would tell only one.
	var broadcasting []*members.Member
	for _, member := range b.Members.Of(members.Consumer, r.Group) {
		if member.MessageModel == remoting.Broadcasting {
			broadcasting = append(broadcasting, member)
		}
	}
	var entries []byte
	offsets := map[remoting.MessageQueue]int64{}
	for _, c := range commits {
		_, popped := b.popProgress(c.Cursor)
		entries = state.AppendReset(entries, c, !popped && broadcasting == nil)
		offsets[remoting.MessageQueue{BrokerName: b.Config().BrokerName, QueueID: c.QueueID, Topic: r.Topic}] = c.Offset
	}
	// Earlier commits must reach the log before the reset, and any that slip in must meet it while it is pending.
	for _, step := range []func() error{b.saveOffsets, func() error { return b.Journal.Commit(entries) }, b.saveOffsets} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	b.pulled.forget(commits)
	b.Topics.Wake(r.Topic)
	time.AfterFunc(clientResetPause, func() { b.askToRebalance(r.Group) })
	return offsets, tellOfReset(broadcasting, r, offsets)
}

func (b *Broker) askToRebalance(group string) {
	for _, member := range b.Members.Of(members.Consumer, group) {
		member.Peer.Notify(remoting.Command{Code: remoting.NotifyConsumerIDsChanged, Fields: map[string]string{"consumerGroup": group}})
	}
}

func (b *Broker) saveOffsets() error { return b.Offsets.Save() }

func (b *Broker) planReset(r Reset) (commits []state.Commit, err error) {
	group, err := b.Catalog.ExistingGroup(r.Group)
	if err != nil {
		return nil, err
	}
	if group.ConsumesLiteTopics() && group.Lite().Parent == r.Topic {
		return nil, remoting.Errorf(remoting.IllegalOperation,
			"group %s consumes lite topics, which a reset does not move; have its client subscribe with an offset option", r.Group)
	}
	topic, err := b.Topic(r.Topic)
	if err != nil {
		return nil, err
	}
	first, end := int32(0), topic.ReadQueues
	if r.QueueID > messages.AnyQueue {
		if first, end = r.QueueID, r.QueueID+1; r.QueueID >= topic.Queues() {
			return nil, remoting.Errorf(remoting.InvalidParameter, "topic %s has no queue %d: it has %d", r.Topic, r.QueueID, topic.Queues())
		}
	}
	for queueID := first; queueID < end; queueID++ {
		queue, err := b.Journal.Store().Queue(topic.ID, queueID)
		offset := queue.Next
		switch {
		case err != nil:
		case r.Offset >= 0:
			if offset = r.Offset; offset < queue.Min || offset > queue.Next {
				err = remoting.Errorf(remoting.InvalidParameter, "offset %d is outside queue %d, which reaches from %d to %d", offset, queueID, queue.Min, queue.Next)
			}
		case r.Time >= 0:
			offset, err = queue.OffsetAt(r.Time)
		}
		if err != nil {
			return nil, b.ReadFailed(err)
		}
		commits = append(commits, state.Commit{Group: r.Group, TopicID: topic.ID, QueueID: queueID, Offset: offset})
	}
	return commits, nil
}

func tellOfReset(consumers []*members.Member, r Reset, offsets map[remoting.MessageQueue]int64) error {
	body, err := remoting.OffsetTableBody(offsets)
	if err != nil {
		return err
	}
	for _, member := range consumers {
		member.Peer.Notify(remoting.Command{Code: remoting.ResetClientOffset, Body: body, Fields: map[string]string{
			"topic": r.Topic, "group": r.Group, "timestamp": strconv.FormatInt(r.Time, 10), "isForce": "true",
		}})
	}
	return nil
}

// takeReset ends a cursor's pending reset, if it has one, and returns the offset to tell its consumer.
func (b *Broker) takeReset(cursor state.Cursor) (offset int64, ok bool, err error) {
	store := b.Journal.Store()
	if offset, ok = store.Resets.Pending(cursor); !ok || store.Follower {
		return 0, false, nil
	}
	return offset, true, b.Journal.Commit(state.AppendResetNoticed(nil, state.Commit{Cursor: cursor, Offset: offset}))
}
