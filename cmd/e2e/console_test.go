package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
)

// visitor calls the console's operations as its pages do. The pages themselves are tested in package browser.
type visitor struct {
	t             *testing.T
	console, from string
	ticket        string
}

func (v visitor) call(operation, input string) (status int, answer string) {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodPost, "http://"+v.console+"/api/"+operation, strings.NewReader(input))
	require.NoError(v.t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + v.ticket}}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(v.from)}}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return response.StatusCode, string(body)
}

func (v visitor) expect(status int, operation, input string) string {
	v.t.Helper()
	got, answer := v.call(operation, input)
	require.Equal(v.t, status, got, "%s %.100s: %s", operation, input, answer)
	return answer
}

func (v visitor) signIn(user, password string) visitor {
	v.t.Helper()
	answer := v.expect(http.StatusOK, "sign-in", `{"user": "`+user+`", "password": "`+password+`"}`)
	require.NoError(v.t, json.Unmarshal([]byte(answer), &v.ticket))
	return v
}

func TestConsoleFollowsTheUsersAndRulesOfRemoting(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy())
	super, stranger := operatorOf(t, d), visitor{t: t, console: d.HTTP, from: "127.0.0.1"}
	super.run("", "send orders first")
	super.run("", "send secrets hidden --key k")
	super.run("shop-secret\n", "user create shop")
	super.run("", "acl grant shop Get,Pub Topic:orders")

	for operation, input := range map[string]string{"session": "{}", "topics": "{}", "topic": `"orders"`, "refusals": "{}", "create-topic": `{"name": "x"}`} {
		stranger.expect(http.StatusUnauthorized, operation, input)
	}
	stranger.expect(http.StatusForbidden, "sign-in", `{"user": "shop", "password": "wrong"}`)
	require.Contains(t, stranger.signIn(superUser.User, superUser.Password).expect(http.StatusOK, "refusals", "{}"), "console sign-in")

	shop := stranger.signIn("shop", "shop-secret")
	shop.expect(http.StatusOK, "topic", `"orders"`)
	shop.expect(http.StatusOK, "send", `{"topic": "orders", "body": "mine"}`)
	for operation, input := range map[string]string{
		"status": "{}", "samples": "{}", "refusals": "{}", "timers": "{}", "transactions": "{}", "topics": "{}", "groups": "{}", "actors": `"` + d.Broker + `"`,
		"topic": `"secrets"`, "latest": `{"topic": "secrets"}`, "find": `{"topic": "secrets", "key": "k"}`, "dead-letters": `{"transactions": true}`,
		"send": `{"topic": "secrets", "body": "x"}`, "create-topic": `{"name": "x"}`, "reset": `{"group": "g"}`, "redrive": `{"group": "g", "rate": 1}`,
	} {
		shop.expect(http.StatusForbidden, operation, input)
	}
	shop.expect(http.StatusRequestEntityTooLarge, "send", `{"topic": "orders", "body": "`+strings.Repeat("x", 1<<20)+`"}`)
	forged := shop
	forged.ticket = strings.ToLower(shop.ticket)
	forged.expect(http.StatusUnauthorized, "topic", `"orders"`)

	super.run("", "acl grant shop Get Topic:secrets --from 127.0.0.2")
	require.Contains(t, shop.expect(http.StatusForbidden, "topic", `"secrets"`), "from 127.0.0.1")
	shop.from = "127.0.0.2"
	shop.expect(http.StatusOK, "topic", `"secrets"`)
	super.run("another\n", "user password shop")
	shop.expect(http.StatusUnauthorized, "topic", `"orders"`)
}

func TestConsoleOfAReplicaShowsAndChangesTheCluster(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	v := visitor{t: t, console: nodes[2].HTTP, from: "127.0.0.1"}
	harness.Await(t, "all three in the status", func() bool {
		_, status := v.call("status", "{}")
		return strings.Count(status, `"master":true`) == 1 && strings.Count(status, `"master":false`) == 2
	})
	require.Contains(t, v.expect(http.StatusOK, "failover", "{}"), `"master":"`+nodes[0].Broker+`"`)
	v.expect(http.StatusOK, "create-topic", `{"name": "orders", "queues": 1}`)
	v.expect(http.StatusOK, "send", `{"topic": "orders", "body": "through a replica"}`)
	require.Equal(t, []string{"through a replica"}, harness.Bodies(harness.Dial(t, nodes[0].Broker).ReadQueue("orders", 0)))
	v.expect(http.StatusOK, "actors", `"`+nodes[1].Broker+`"`)
	v.expect(http.StatusNotFound, "actors", `"`+nodes[1].Namesrv+`"`) // it dials only brokers
}
