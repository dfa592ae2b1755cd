package retry

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve answers send-backs.
func (r *Retries) Serve(f *frontend.Frontend) {
	f.Handle(func(request *frontend.Request) (remoting.Command, error) {
		failure := Failure{
			Group: request.String("group"), Position: request.Int64("offset"),
			Level: request.Int32("delayLevel"), MaxRetries: request.Int32Or("maxReconsumeTimes", -1),
		}
		if err := request.Err(); err != nil {
			return frontend.Done(err)
		}
		return frontend.Done(r.SendBack(failure))
	}, remoting.ConsumerSendBack)
}
