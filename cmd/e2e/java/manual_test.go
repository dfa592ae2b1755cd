//go:build java

package java

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/manual"
)

// classPath is that of a suite that has run, from one of its reports.
func classPath(t *testing.T, profile string) string {
	reports, err := filepath.Glob(filepath.Join("target", profile, "surefire-reports", "TEST-*.xml"))
	require.NoError(t, err)
	require.NotEmpty(t, reports)
	text, err := os.ReadFile(reports[0])
	require.NoError(t, err)
	var report struct {
		Properties []struct {
			Name  string `xml:"name,attr"`
			Value string `xml:"value,attr"`
		} `xml:"properties>property"`
	}
	require.NoError(t, xml.Unmarshal(text, &report))
	for _, property := range report.Properties {
		if property.Name == "java.class.path" {
			return property.Value
		}
	}
	t.Fatalf("%s names no class path", reports[0])
	return ""
}

// followMqadminExamples runs those of every page, against the master and slave of one of them.
func followMqadminExamples(t *testing.T) {
	walk := manual.Walk{
		// One JVM runs them all, as in MqAdmin.java.
		Given: `coproc java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home=$HOME -Drocketmq.namesrv.addr=127.0.0.1:9876 -cp '` + classPath(t, "client5") + `' 'apogee.MqAdmin$Shell' 2>&1
			mqadmin() { echo "$*" >&${COPROC[1]} && sed -u '/^-- end of the command --$/q' <&${COPROC[0]}; }
` + manual.Page(t, "docs/replication.md").Blocks("sh")[0] + `
			await 'apogee send orders x'
			await 'apogee status | grep slave'
			apogee group create billing
			apogee group reset billing --topic orders --to earliest --yes`,
		Prints: map[string]string{
			"mqadmin updateTopic":                             "create topic to 127.0.0.1:10911 success",
			"mqadmin updateSubGroup":                          "create subscription group to 127.0.0.1:10911 success",
			"mqadmin updateBrokerConfig -n 127.0.0.1:9876 -b": "update broker config success",
			"mqadmin updateBrokerConfig -n 127.0.0.1:9876 -c": "update broker config success",
			"mqadmin clusterList":                             `DefaultCluster +broker-a +1 +127.0.0.1:11011`,
			"mqadmin consumerProgress":                        `orders +broker-a`,
			"mqadmin haStatus":                                `#SlaveNum\s+1\s`,
		},
		Finally: "apogee topic describe chats | grep message.type=LITE",
	}
	for _, page := range manual.Pages(t) {
		walk.Examples = append(walk.Examples, slices.DeleteFunc(manual.Page(t, page).Commands(), func(command string) bool { return !manual.NeedsJava(command) })...)
	}
	walk.Follow(t)
}
