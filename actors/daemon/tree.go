package daemon

import (
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// withTree adds the requests about the process, such as its supervision tree, to a name server or a broker.
type withTree struct {
	netio.Handler
	daemon *Daemon
}

func (h withTree) Open(conn *netio.Conn) netio.Session {
	return treeSession{h.Handler.Open(conn), h.daemon}
}

type treeSession struct {
	netio.Session
	daemon *Daemon
}

func (s treeSession) Serve(call netio.Call, request *remoting.Frame) {
	switch request.Code {
	case remoting.ListActors:
		netio.Go(call, request, s.daemon.listActors)
	case remoting.CrashActor:
		netio.Go(call, request, s.daemon.crashActor)
	case remoting.GetAlerts, remoting.GetRefusals, remoting.GetSamples:
		netio.Go(call, request, s.daemon.report)
	default:
		s.Session.Serve(call, request)
	}
}

func (d *Daemon) listActors(*remoting.Frame) (remoting.Command, error) {
	const fitsAFrame = 30_000 // topics' actors come last
	all := d.tree.Status()
	return remoting.JSONBody(all[:min(len(all), fitsAFrame)])
}

func (d *Daemon) crashActor(request *remoting.Frame) (remoting.Command, error) {
	if !d.cfg.EnableFaultInjection {
		return remoting.Command{}, remoting.Errorf(remoting.NoPermission, "actors can be crashed only in a daemon started with enableFaultInjection=true")
	}
	return remoting.Command{}, d.tree.Crash(string(request.Fields.Get("name")))
}
