package timer

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve answers recalls, and lists what is pending.
func (t *Timers) Serve(f *frontend.Frontend) {
	f.Handle(t.serveList, remoting.ListTimers)
	f.Handle(func(r *frontend.Request) (remoting.Command, error) {
		topic, recallHandle := r.String("topic"), r.String("recallHandle")
		if err := r.Err(); err != nil {
			return remoting.Command{}, err
		}
		uniqueKey, err := t.Recall(topic, recallHandle)
		return remoting.Command{Fields: map[string]string{"msgId": uniqueKey}}, err
	}, remoting.RecallMessage)
}

func (t *Timers) serveList(*frontend.Request) (remoting.Command, error) {
	next, err := t.Next(remoting.MaxHeldListed)
	if err != nil {
		return frontend.Done(t.broker.ReadFailed(err))
	}
	list := make([]remoting.HeldMessage, len(next))
	for i, timer := range next {
		list[i] = remoting.HeldMessage{
			OffsetID: string(record.AppendID(nil, t.broker.Addr, timer.Position)), ID: timer.UniqueKey, Topic: timer.Topic, Time: timer.Due.UnixMilli(),
		}
	}
	return remoting.JSONBody(list)
}
