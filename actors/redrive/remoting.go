package redrive

import (
	"math"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Serve adds the handlers.
func (s *Service) Serve(f *frontend.Frontend) {
	f.Handle(s.serveList, remoting.ListDeadLetters, remoting.ListAbandoned)
	f.Handle(s.serveRedrive, remoting.RedriveDeadLetters, remoting.RedriveAbandoned)
}

func (s *Service) serveList(r *frontend.Request) (remoting.Command, error) {
	group, count := r.StringOr("group", ""), r.Int32Or("max", 0)
	switch {
	case r.Err() != nil:
		return frontend.Done(r.Err())
	case r.Code == remoting.ListAbandoned:
		return s.respond(Transactions, int(count))
	case group != "":
		return s.respond(group, int(count))
	}
	all, err := s.All()
	if err != nil {
		return frontend.Done(err)
	}
	return remoting.JSONBody(all)
}

func (s *Service) serveRedrive(r *frontend.Request) (remoting.Command, error) {
	group, rate, limit := Transactions, r.Int64Or("rate", remoting.DefaultRedriveRate), r.Int64Or("max", math.MaxInt64)
	if r.BoolOr("stop", false) {
		limit = 0
	}
	err := r.Err()
	if r.Code == remoting.RedriveDeadLetters && err == nil {
		group = r.StringOr("group", "")
		err = remoting.CheckGroupName(group)
	}
	if err == nil {
		err = s.Begin(group, rate, limit)
	}
	if err != nil {
		return frontend.Done(err)
	}
	return s.respond(group, 0)
}

func (s *Service) respond(group string, count int) (remoting.Command, error) {
	found, err := s.Of(group, count)
	if err != nil {
		return frontend.Done(err)
	}
	return remoting.JSONBody([]remoting.DeadLetters{found})
}
