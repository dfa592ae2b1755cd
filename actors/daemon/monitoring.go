package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/alerts"
	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/monitor"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/relay"
	"github.com/apogee-mq/apogee/netio/webhook"
)

// hungAfter is how long a sync may take before the broker counts as not ready.
const hungAfter = 5 * time.Second

// startMonitor takes nil for a name server alone.
func (d *Daemon) startMonitor(b *broker.Broker) {
	cfg := monitor.Config{Settings: func() *settings.Config { return &d.cfg }, Tree: d.tree, Broker: b, Replica: d.replicaStatus(), Log: d.log}
	origin := alerts.Origin{Cluster: d.cfg.BrokerClusterName, Node: d.namesrvAddr.String()}
	if b != nil {
		cfg.Settings, origin.Broker, origin.Node = b.Config, d.cfg.BrokerName, d.routeAddr()
	}
	if d.cfg.AlertWebhook != "" {
		hook := webhook.Start(d.cfg.AlertWebhook, time.Second)
		d.onClose(always(hook.Close))
		cfg.Notify = alerts.PostTo(hook, origin, d.log)
	}
	m := monitor.Start(cfg)
	d.onClose(always(m.Stop))
	d.monitor.Store(m)
}

// report answers the requests of messages/remoting/monitoring.go.
func (d *Daemon) report(request *remoting.Frame) (remoting.Command, error) {
	fields, m := request.Fields.Reader(), d.monitor.Load()
	since := fields.Int64Or("since", 0)
	switch {
	case fields.Err() != nil:
		return remoting.Command{}, fields.Err()
	case request.Code == remoting.GetRefusals:
		return remoting.JSONBody(d.refusals.Recent())
	case m == nil:
		return remoting.Command{}, remoting.Errorf(remoting.ServiceNotAvailable, "the daemon is starting")
	case request.Code == remoting.GetAlerts:
		return remoting.JSONBody(m.Firing())
	}
	return remoting.JSONBody(m.Samples(since))
}

// replicaStatus returns nil without a replica.
func (d *Daemon) replicaStatus() func() replication.Status {
	if d.replica == nil {
		return nil
	}
	return func() replication.Status {
		s := d.replica.Status()
		switch {
		case s.Role != replication.Master:
		case d.control != nil:
			s.Followers = append(s.Followers, d.absentReplicas(s)...)
		case len(s.Followers)+1 < d.cfg.TotalReplicas || len(s.Followers) == 0 && d.cfg.BrokerRole == settings.SyncMaster:
			s.Problem = cmp.Or(s.Problem, fmt.Sprintf("%d slaves have connected since it started", len(s.Followers)))
		}
		return s
	}
}

// absentReplicas are those that the controller knows and that have never followed this master, such as the one it replaced.
func (d *Daemon) absentReplicas(s replication.Status) (absent []replication.Progress) {
	ctx, cancel := context.WithTimeout(context.Background(), controller.CallTimeout)
	defer cancel()
	cluster, _ := d.control.status(ctx) // without a controller the master knows only its own followers
	for _, group := range cluster.Groups {
		for _, r := range group.Replicas {
			follows := slices.ContainsFunc(s.Followers, func(f replication.Progress) bool { return f.Node == r.Node })
			if group.Name == d.cfg.BrokerName && r.Node != d.control.node && !follows {
				absent = append(absent, replication.Progress{Node: r.Node, End: r.End, Lag: max(s.End-r.End, 0)})
			}
		}
	}
	return absent
}

// whyNotReady is nil while a send to this daemon would be taken, here or by the master that it passes sends on to.
func (d *Daemon) whyNotReady(b *broker.Broker) error {
	if b == nil {
		return nil
	}
	if d.control != nil {
		if target := d.control.target(); target.Mode == relay.Forward {
			return nil
		} else if target.Mode != relay.Local {
			return fmt.Errorf("no master takes writes: %s", target.Cause)
		}
	}
	store := b.Journal.Store()
	switch err := cmp.Or(store.Err(), store.Refusal()); {
	case err != nil:
		return err
	case store.Follower:
		return errors.New("this broker is a slave")
	case b.Config().BrokerPermission&remoting.PermWrite == 0:
		return fmt.Errorf("brokerPermission is %d", b.Config().BrokerPermission)
	case store.Timings.SyncingFor() > hungAfter:
		return fmt.Errorf("a sync has not returned for %s", store.Timings.SyncingFor().Round(time.Second))
	}
	return store.CheckRoom()
}
