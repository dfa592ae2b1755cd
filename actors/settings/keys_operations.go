package settings

import (
	"math"
	"strings"
	"time"
)

// The HTTP port's usual numbers. A name server alone leaves RocketMQ's to the broker that starts beside it.
const (
	HTTPPort        = 5557
	NamesrvHTTPPort = 5558
)

// KeyHTTPListenPort sets the HTTP port.
const KeyHTTPListenPort = "httpListenPort"

// Operations is the HTTP port and what it shows.
type Operations struct {
	HTTPListenPort   SidePort
	HTTPAllowedHosts []string
	MetricsMaxSeries int
	MonitorInterval  time.Duration
}

func operationsKeys() Section {
	return Section{"Monitoring", []Key{
		{
			Name: KeyHTTPListenPort, Alias: "metricsPromExporterPort", Default: "auto", Important: true, Commands: everyCommand,
			Doc:   "Port of the console, metrics and health checks. auto is 5557 (5558 for namesrv), or a free one if that is taken or listenPort is 0",
			Value: sidePort(func(c *Config) *SidePort { return &c.HTTPListenPort }),
		},
		{
			Name: "httpAllowedHosts", Commands: everyCommand,
			Doc:   "More host names by which that port may be reached while it asks for no password",
			Value: hostNames(func(c *Config) *[]string { return &c.HTTPAllowedHosts }),
		},
		{
			Name: "metricsMaxSeries", Alias: "metricsOtelCardinalityLimit", Default: "2000", Commands: withBroker,
			Doc:   "Most series of one metric; further topics and groups are summed as (other)",
			Value: integer(func(c *Config) *int { return &c.MetricsMaxSeries }, 1, math.MaxInt32),
		},
		{
			Name: "monitorInterval", Default: "2s", Commands: everyCommand,
			Doc:   "Time between checks for alerts, and between the points of the console's charts",
			Value: duration(func(c *Config) *time.Duration { return &c.MonitorInterval }, time.Second, 10*time.Millisecond),
		},
	}}
}

func hostNames(field func(*Config) *[]string) Value {
	return typed(field, "host names without ports, or * for any", func(text string) ([]string, error) {
		var names []string
		for _, name := range list(strings.ToLower(text)) {
			if name != "*" && !isHostName(name) {
				return nil, errNotAllowed
			}
			names = append(names, strings.TrimSuffix(name, "."))
		}
		return names, nil
	}, func(names []string) string { return strings.Join(names, ",") })
}
