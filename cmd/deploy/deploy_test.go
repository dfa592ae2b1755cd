package deploy

import (
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// load settles the settings on a host of a network in which nodeN has the address 10.0.0.N.
func load(t *testing.T, host string, sources ...settings.Source) (settings.Config, error) {
	resolve := func(name string) ([]netip.Addr, error) {
		ip, err := netip.ParseAddr("10.0.0." + strings.TrimPrefix(name, "node"))
		return []netip.Addr{ip}, err
	}
	network := settings.Network{Resolve: resolve, Local: func() ([]netip.Addr, error) { return resolve(host) }}
	config, warnings, err := settings.Load(settings.Serve, network, sources...)
	require.Empty(t, warnings)
	return config, err
}

func TestPackagedSettingsKeepToLoopbackAndTheServicesDirectory(t *testing.T) {
	file, err := conf.File("deb/broker.conf")
	require.NoError(t, err)
	config, err := load(t, "node1", file)
	require.NoError(t, err)
	require.Equal(t, settings.DefaultIn("/var/lib/apogee/store"), config)
}

func TestContainersStartOnlyWithWhatComposeAdds(t *testing.T) {
	image := conf.Environment(regexp.MustCompile(`APOGEE_\w+=\S+`).FindAllString(regexp.MustCompile(`(?m)^ENV .*`).FindString(read(t, "Dockerfile")), -1), settings.Serve)
	_, err := load(t, "node1", image)
	require.ErrorContains(t, err, "with no password")

	for path, nodes := range map[string]int{"compose.yaml": 1, "compose-cluster.yaml": 3} {
		var compose struct {
			Services map[string]struct{ Environment map[string]string }
		}
		require.NoError(t, yaml.Unmarshal([]byte(read(t, path)), &compose))
		require.Len(t, compose.Services, nodes)
		for name, service := range compose.Services {
			var environ []string
			for variable, value := range service.Environment {
				environ = append(environ, variable+"="+value)
			}
			config, err := load(t, name, image, conf.Environment(environ, settings.Serve))
			require.NoError(t, err, name)
			if nodes > 1 {
				require.Equal(t, name+":9876", config.Peer)
			}
		}
	}
}
