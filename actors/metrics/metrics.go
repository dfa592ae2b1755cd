// Package metrics describes a daemon to Prometheus. It counts nothing itself, and reads what the actors keep when scraped.
//
// A name that starts with rocketmq_ has the labels and the unit that RocketMQ 5's own exporter gives it.
package metrics

import (
	"log"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/refusals"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// MaxScrapes is how many may be under way or waiting. More are answered 503.
const MaxScrapes = 4

// Sources is what a daemon has to show.
type Sources struct {
	Config   *settings.Config
	Tree     *supervise.Tree
	Refusals *refusals.List
	Alerts   func() []remoting.Alert
	Ready    func() error
	Broker   *broker.Broker            // nil for a name server alone
	Replica  func() replication.Status // nil for a broker that shares its log with none
	Log      zerolog.Logger
}

// Handler serves the metrics. What cannot be read, as while the store recovers, is left out.
func Handler(s Sources) http.Handler {
	labels := prometheus.Labels{"cluster": s.Config.BrokerClusterName, "node_type": "namesrv"}
	all := []prometheus.Collector{&collector{Sources: s}}
	if s.Broker != nil {
		labels["node_type"], labels["node_id"] = "broker", s.Config.BrokerName
		timings := s.Broker.Journal.Store().Timings
		all = append(all, timings.Sync, timings.Commit)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(labels, registry).MustRegister(all...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: MaxScrapes,
		ErrorLog: log.New(s.Log.With().Str(zerolog.LevelFieldName, "error").Logger(), "", 0),
	})
}

type collector struct {
	Sources
	mu      sync.Mutex // one scrape at a time
	in, out flowNames
}

// Describe names nothing, which tells the registry that the series vary.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := sink(to)
	c.process(out)
	c.actors(out)
	if c.Broker != nil {
		out.fail(c.store(out))
		out.fail(c.lags(out))
		c.traffic(out)
		c.connections(out)
	}
	if c.Replica != nil {
		c.replication(out)
	}
}

func (c *collector) process(out sink) {
	out.gauge("apogee_ready", "1 while /readyz succeeds")(oneIf(c.Ready() == nil))
	refused := out.counter("apogee_refusals_total", "Requests that were refused", "status")
	for status, count := range c.Refusals.Totals() {
		refused(float64(count), strconv.Itoa(int(status)))
	}
	counts := map[string]float64{}
	for _, alert := range c.Alerts() {
		counts[alert.Name]++
	}
	firing := out.gauge("apogee_alerts_firing", "Built-in alerts that are firing", "alert")
	for _, name := range settings.AlertNames() {
		firing(counts[name], name)
	}
}

// actors sums up the topics' actors, of which there may be very many.
func (c *collector) actors(out sink) {
	depths, restarts := map[string]float64{}, map[string]float64{}
	for _, a := range c.Tree.Status() {
		name, _, _ := strings.Cut(a.Name, "/")
		if !a.Supervisor {
			depths[name] += float64(a.Mailbox)
			restarts[name] += float64(a.Restarts)
		}
	}
	depth := out.gauge("apogee_actor_mailbox_depth", "Messages that wait for the actors of a kind", "actor")
	restarted := out.counter("apogee_actor_restarts_total", "Restarts of the actors of a kind", "actor")
	for name := range depths {
		depth(depths[name], name)
		restarted(restarts[name], name)
	}
}

func (c *collector) replication(out sink) {
	status := c.Replica()
	out.gauge("apogee_replication_epoch", "The epoch of the master that this replica knows")(float64(status.Epoch))
	lag := out.gauge("apogee_replication_lag_bytes", "How far a follower is behind this master", "replica")
	inSync := out.gauge("apogee_replication_in_sync", "1 for a follower that is connected and in sync", "replica")
	for _, f := range status.Followers {
		lag(float64(f.Lag), f.Node)
		inSync(oneIf(f.Connected && f.InSync), f.Node)
	}
}
