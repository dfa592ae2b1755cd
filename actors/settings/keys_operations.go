package settings

import "strings"

// The HTTP port's usual numbers. A name server alone leaves RocketMQ's to the broker that starts beside it.
const (
	HTTPPort        = 5557
	NamesrvHTTPPort = 5558
)

// KeyHTTPListenPort sets the HTTP port.
const KeyHTTPListenPort = "httpListenPort"

// Operations is the HTTP port and the alerts.
type Operations struct {
	HTTPListenPort   SidePort
	HTTPAllowedHosts []string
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
