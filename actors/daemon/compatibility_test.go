package daemon_test

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// documentedCodes gives the heading under which the compatibility page lists each request code.
func documentedCodes(t *testing.T) map[int32]string {
	page, err := os.ReadFile("../../docs/compatibility.md")
	require.NoError(t, err)
	listed, headings := regexp.MustCompile("(\\d+) `[A-Z][A-Z0-9_]+`"), map[int32]string{}
	for _, section := range strings.Split(string(page), "\n### ")[1:] {
		heading, tables, _ := strings.Cut(section, "\n")
		for _, match := range listed.FindAllStringSubmatch(tables, -1) {
			code, err := strconv.ParseInt(match[1], 10, 32)
			require.NoError(t, err)
			require.NotContains(t, headings, int32(code), "it is listed twice")
			headings[int32(code)] = heading
		}
	}
	return headings
}

func TestCompatibilityPageSaysWhoServesEachRequest(t *testing.T) {
	rig, headings := startMaster(t, settings.AsyncMaster), documentedCodes(t)
	// A test of package access shows that nothing outside its table is served.
	for _, code := range slices.DeleteFunc(access.Codes(), func(code int32) bool { return code/1000 == 9 }) {
		assert.NotEmpty(t, headings[code], "request %d is missing from docs/compatibility.md", code)
	}
	for served, address := range map[string]string{
		"Served by a broker": rig.Daemon.BrokerAddr().String(), "Served by a name server": rig.Daemon.NamesrvAddr().String(),
	} {
		conn, err := client.Dial(t.Context(), address)
		require.NoError(t, err)
		defer conn.Close()
		for code, heading := range headings {
			response, err := conn.Call(t.Context(), remoting.Command{Code: code})
			require.NoError(t, err)
			assert.Equal(t, heading == served, response.Code != remoting.RequestCodeNotSupported,
				"docs/compatibility.md has request %d under %q; asked whether it is %q, the daemon answers %d", code, heading, served, response.Code)
		}
	}
}
