package conf

import (
	"strings"

	"github.com/apogee-mq/apogee/actors/settings"
)

// NameServerVariable is where RocketMQ's programs look for their name servers.
const NameServerVariable = "NAMESRV_ADDR"

// Environment reads the NAME=value entries that are meant for the command. An empty variable counts as unset.
func Environment(environ []string, command settings.Command) settings.Source {
	var shared, own settings.Source
	for _, entry := range environ {
		variable, text, _ := strings.Cut(entry, "=")
		name, isOwn := strings.CutPrefix(variable, settings.EnvPrefix)
		switch {
		case text == "":
		case isOwn:
			own = append(own, settings.Assignment{Name: name, Text: text, Origin: variable})
		case variable == NameServerVariable && command != settings.Namesrv:
			shared = append(shared, settings.Assignment{Name: settings.KeyNamesrvAddr, Text: text, Origin: variable})
		}
	}
	return append(shared, own...)
}
