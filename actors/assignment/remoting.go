package assignment

import (
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve adds the handlers of the Remoting requests.
func (s *Service) Serve(f *frontend.Frontend) {
	f.Handle(s.serveQuery, remoting.QueryAssignment)
	f.Handle(s.serveSetMode, remoting.SetMessageRequestMode)
}

func (s *Service) serveQuery(r *frontend.Request) (remoting.Command, error) {
	var query remoting.AssignmentQuery
	if err := remoting.DecodeBody(r.Body, &query); err != nil {
		return frontend.Done(err)
	}
	queues, err := s.Assign(query)
	if err != nil {
		return frontend.Done(err)
	}
	return remoting.JSONBody(remoting.Assignments{Queues: queues})
}

func (s *Service) serveSetMode(r *frontend.Request) (remoting.Command, error) {
	request := remoting.RequestMode{Mode: remoting.ModePull}
	if err := remoting.DecodeBody(r.Body, &request); err != nil {
		return frontend.Done(err)
	}
	return frontend.Done(s.SetMode(request))
}
