package lite

import (
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages"
)

// Pop turns a request to the lite topics of a client, and has serve, which pops or awaits, carry it out. It does not block.
func (s *Service) Pop(r pop.Request, client string, peer messages.Peer, serve func(pop.Request)) {
	b, err := s.admit(r.Group, r.Topic, client, peer)
	if err != nil {
		r.Receiver.Fail(err)
		return
	}
	r.Receiver = &receiver{r.Receiver, &s.clients, clientKey{r.Group, client}}
	r.QueueID, r.Reader, r.FromLast = messages.AnyQueue, b.reader(client).Client, false
	if !b.Wildcard || !s.lacksAll(&b) {
		serve(r)
		return
	}
	go func() {
		if err := s.subscribeToAll(&b); err != nil {
			r.Receiver.Fail(err)
			return
		}
		serve(r)
	}()
}

type receiver struct {
	pop.Receiver
	clients *clients
	client  clientKey
}

func (r *receiver) Deliver(result pop.Result) {
	if len(result.Records) > 0 {
		r.clients.noteConsumed(r.client)
	}
	r.Receiver.Deliver(result)
}
