package locks

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// MaxClaimSize bounds the body of a lock or unlock request, which is decoded on the event loop.
const MaxClaimSize = 2 << 20

// Serve adds the handlers. They are inline so that a one-way unlock cannot overtake the lock that follows it.
func (l *Locks) Serve(front *frontend.Frontend) {
	front.HandleInline(l.serve, remoting.LockQueues, remoting.UnlockQueues)
}

func (l *Locks) serve(call netio.Call, request *remoting.Frame) error {
	if len(request.Body) > MaxClaimSize {
		return remoting.Errorf(remoting.InvalidParameter, "a list of queues of %d bytes is over the limit of %d", len(request.Body), MaxClaimSize)
	}
	var claim Claim
	if err := remoting.DecodeBody(request.Body, &claim); err != nil {
		return err
	}
	if request.Code == remoting.UnlockQueues {
		l.Unlock(claim, call.Fail)
		return nil
	}
	l.Lock(claim, func(held []remoting.MessageQueue, err error) {
		var response remoting.Command
		if err == nil {
			response, err = remoting.JSONBody(map[string]any{"lockOKMQSet": held})
		}
		if err != nil {
			call.Fail(err)
			return
		}
		call.Reply(response)
	})
	return nil
}
