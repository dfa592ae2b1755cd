package timer

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve answers recalls.
func (t *Timers) Serve(f *frontend.Frontend) {
	f.Handle(func(r *frontend.Request) (remoting.Command, error) {
		topic, recallHandle := r.String("topic"), r.String("recallHandle")
		if err := r.Err(); err != nil {
			return remoting.Command{}, err
		}
		uniqueKey, err := t.Recall(topic, recallHandle)
		return remoting.Command{Fields: map[string]string{"msgId": uniqueKey}}, err
	}, remoting.RecallMessage)
}
