package frontend

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/index"
)

func (f *Frontend) serveLookups() {
	f.Handle(f.messageByID, remoting.ViewMessageByID)
	f.Handle(f.messagesByKey, remoting.QueryMessage)
}

func (f *Frontend) messageByID(r *Request) (remoting.Command, error) {
	position := r.Int64("offset")
	if r.Err() != nil {
		return Done(r.Err())
	}
	e, err := f.broker.EntryAt(position)
	if err != nil {
		return Done(err)
	}
	message := e.Record()
	if topic := r.StringOr("topic", ""); topic != "" && topic != string(message.Topic()) {
		return Done(remoting.Errorf(remoting.NoPermission, "the message at log position %d is not of topic %.300q", position, topic))
	}
	return remoting.Command{Body: message}, nil
}

func (f *Frontend) messagesByKey(r *Request) (remoting.Command, error) {
	topic, q := r.String("topic"), storage.Query{
		Key: r.Bytes("key"), MaxMessages: int(r.Int32("maxNum")),
		From: r.Int64Or("beginTimestamp", 0), To: r.Int64Or("endTimestamp", math.MaxInt64),
	}
	if r.Err() != nil {
		return Done(r.Err())
	}
	if q.MaxMessages < 1 {
		return Done(remoting.Errorf(remoting.InvalidParameter, "maxNum is %d, and must be at least 1", q.MaxMessages))
	}
	switch indexType := r.StringOr("indexType", ""); {
	case indexType == "U" || r.BoolOr("_UNIQUE_KEY_QUERY", false):
		q.Kind = index.UniqueKey
	case indexType == "T":
		q.Kind = index.Tag
	}
	found, err := f.broker.Find(topic, q)
	if err == nil && len(found) == 0 {
		err = remoting.Errorf(remoting.QueryNotFound, "no message of topic %.300q has the key %.200q in that time", topic, q.Key)
	}
	// The indexes cover all that is visible.
	_, end := f.broker.Journal.Store().Extent()
	return remoting.Command{Body: slices.Concat(found...), Fields: map[string]string{
		"indexLastUpdateTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10),
		"indexLastUpdatePhyoffset": strconv.FormatInt(end, 10),
	}}, err
}
