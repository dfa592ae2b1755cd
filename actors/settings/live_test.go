package settings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyLiveKeysCanChange(t *testing.T) {
	for _, command := range []Command{Broker, Namesrv} {
		var accepted []string
		for key := range Keys() {
			if changes, err := ParseChanges(DefaultIn("/data"), command, []byte(key.Name+"="+key.Get(DefaultIn("/data")))); err == nil {
				require.Equal(t, Overrides{key.Name: ""}, changes)
				accepted = append(accepted, key.Name)
				require.NotEqual(t, path(nil).Allowed, key.Allowed)
			}
		}
		slices.Sort(accepted)
		require.Equal(t, LiveKeys(command), accepted)
	}
}

func TestChangesAreRefusedWholeWithTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"traceOn=false\nbrokerPermission=9": "brokerPermission cannot be",
		"traceOn=false\nrocketmqHome=/":     `"rocketmqHome" cannot be changed`,
		"fileReservedTime=":                 "fileReservedTime cannot be",
		"# nothing":                         "key=value",
		strings.Repeat("x", 5000):           "limit",
	} {
		_, err := ParseChanges(Config{}, Broker, []byte(text))
		require.ErrorContains(t, err, cause)
	}
}

func TestOverrideThatIsNoLongerAcceptedLeavesTheOthers(t *testing.T) {
	configured := DefaultIn("/data")
	overrides := Overrides{"fileReservedTime": "2", "traceOn": "true", "brokerPermission": "9", "storePathRootDir": "/other"}
	inForce, displaced, err := overrides.Over(configured, Broker)
	require.ErrorContains(t, err, "storePathRootDir")
	require.ErrorContains(t, err, "brokerPermission")
	configured.FileReservedTime = 2 * time.Hour
	require.Equal(t, configured, inForce)
	require.Equal(t, []Displaced{{"fileReservedTime", "72", "2"}}, displaced)
}
