package frontend

import (
	"math"
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/storage"
)

func (f *Frontend) serveOffsets() {
	f.HandleInline(f.commitOffset, remoting.UpdateConsumerOffset)
	f.Handle(f.committedOffset, remoting.QueryConsumerOffset)
	f.Handle(f.resetOffsets, remoting.ResetOffset)
	f.Handle(f.aboutQueue("offset", minOffset), remoting.GetMinOffset)
	f.Handle(f.aboutQueue("offset", maxOffset), remoting.GetMaxOffset)
	f.Handle(f.aboutQueue("offset", offsetByTime), remoting.SearchOffsetByTimestamp)
	f.Handle(f.aboutQueue("timestamp", earliestStoreTime), remoting.GetEarliestStoreTime)
}

// commitOffset is inline so that a connection's commits keep their order.
func (f *Frontend) commitOffset(call netio.Call, request *remoting.Frame) error {
	r := request.Fields.Reader()
	group, topic, queueID, offset := r.String("consumerGroup"), r.String("topic"), r.Int32("queueId"), r.Int64("commitOffset")
	if r.Err() == nil {
		f.broker.CommitOffset(group, topic, queueID, offset, !request.IsOneWay(), call.Fail)
	}
	return r.Err()
}

func (f *Frontend) committedOffset(r *Request) (remoting.Command, error) {
	group, topic, queueID := r.String("consumerGroup"), r.String("topic"), r.Int32("queueId")
	if r.Err() != nil {
		return Done(r.Err())
	}
	offset, ok, err := f.broker.CommittedOffset(group, topic, queueID)
	if err == nil && !ok && (!r.BoolOr("setZeroIfNotFound", true) || !f.broker.StartsAtZero(group, topic, queueID)) {
		err = remoting.Errorf(remoting.QueryNotFound, "group %.200q has no offset in queue %d of topic %.300q", group, queueID, topic)
	}
	return number("offset", offset), err
}

func (f *Frontend) resetOffsets(r *Request) (remoting.Command, error) {
	reset := broker.Reset{
		Group: r.String("group"), Topic: r.String("topic"), Time: r.Int64("timestamp"),
		QueueID: r.Int32Or("queueId", messages.AnyQueue), Offset: r.Int64Or("offset", -1),
	}
	if r.Err() != nil {
		return Done(r.Err())
	}
	if reset.QueueID < 0 {
		reset.Offset = -1 // an offset means something only in one queue
	}
	offsets, err := f.broker.ResetOffsets(reset)
	if err != nil {
		return Done(err)
	}
	body, err := remoting.OffsetTableBody(offsets)
	return remoting.Command{Body: body}, err
}

func number(field string, n int64) remoting.Command {
	return remoting.Command{Fields: map[string]string{field: strconv.FormatInt(n, 10)}}
}

func (f *Frontend) aboutQueue(field string, ask func(*Request, *storage.Queue) (int64, error)) Handler {
	return func(r *Request) (remoting.Command, error) {
		topic, queueID := r.String("topic"), r.Int32("queueId")
		if name := r.StringOr("liteTopic", ""); name != "" {
			queueID = f.broker.LiteQueueID(topic, name)
		}
		queue, err := f.broker.Queue(topic, queueID)
		var answer int64
		if err == nil {
			answer, err = ask(r, &queue)
		}
		if r.Err() != nil {
			return Done(r.Err())
		}
		return number(field, answer), f.broker.ReadFailed(err)
	}
}

func minOffset(_ *Request, q *storage.Queue) (int64, error) { return q.Min, nil }

func maxOffset(_ *Request, q *storage.Queue) (int64, error) { return q.Next, nil }

// offsetByTime gives the first message at or after the time, or for the upper boundary the last at or before it.
func offsetByTime(r *Request, q *storage.Queue) (int64, error) {
	at := r.Int64("timestamp")
	if !strings.EqualFold(r.StringOr("boundaryType", ""), "upper") {
		return q.OffsetAt(at)
	}
	after, err := q.OffsetAt(min(at, math.MaxInt64-1) + 1)
	return max(after-1, q.Min), err
}

func earliestStoreTime(_ *Request, q *storage.Queue) (int64, error) {
	message, err := q.MessageAt(q.Min)
	if message == nil {
		return -1, err
	}
	return message.StoreTime(), nil
}
