package admin

import (
	"cmp"
	"fmt"
	"unicode/utf16"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// serveQueueEntries reads the messages themselves, since the index keeps another hash of the tag than the one that tools show.
func (a *Admin) serveQueueEntries(r *frontend.Request) (remoting.Command, error) {
	name, queueID, offset, count := r.String("topic"), r.Int32("queueId"), r.Int64("index"), min(int(r.Int32("count")), broker.MaxFoundMessages)
	topic, err := a.broker.Topic(name)
	if err := cmp.Or(r.Err(), err); err != nil {
		return frontend.Done(err)
	}
	if queueID < 0 || queueID >= topic.Queues() {
		return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "topic %s has no queue %d: it has %d", name, queueID, topic.Queues()))
	}
	queue, err := a.broker.Queue(name, queueID)
	if err != nil {
		return frontend.Done(err)
	}
	body := remoting.ConsumeQueue{Min: queue.Min, Max: queue.Next, Entries: []remoting.ConsumeQueueEntry{}}
	group := r.StringOr("consumerGroup", "")
	subscription := a.broker.Members.Subscription(nil, group, name)
	if body.Subscription = view(subscription); group != "" && subscription == nil {
		body.FilterNote = fmt.Sprintf("no member of group %.200q subscribes to the topic", group)
	}
	for size := 0; len(body.Entries) < count && size < broker.MaxFoundBytes; {
		message, err := queue.MessageAt(offset)
		if err != nil {
			return frontend.Done(a.broker.ReadFailed(err))
		}
		if message == nil {
			break
		}
		body.Entries = append(body.Entries, remoting.ConsumeQueueEntry{
			Position: message.Position(), Size: int32(len(message)), TagsCode: javaHash(message.Properties().Get(record.PropertyTags)),
			Wanted: subscription != nil && subscription.Err == nil && (subscription.Filter == nil || subscription.Filter.Matches(message.Properties())),
		})
		offset, size = message.QueueOffset()+1, size+len(message)
	}
	return remoting.JSONBody(body)
}

func javaHash(text []byte) int64 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(string(text))) {
		hash = 31*hash + int32(unit)
	}
	return int64(hash)
}
