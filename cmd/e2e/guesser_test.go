//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

var wrongSuperUser = auth.Credentials{User: superUser.User, Password: "guess"}

// useUpGuesses gives wrong passwords, each on a new connection, until this address has none left for the user.
func useUpGuesses(t *testing.T, d *harness.Daemon) {
	guesser := visitor{t: t, console: d.HTTP, from: "127.0.0.1"}
	for answer, tries := "", 0; !strings.Contains(answer, "too many wrong"); tries++ {
		require.Less(t, tries, 1000, "guesses are not limited")
		_, answer = guesser.call("sign-in", `{"user": "`+superUser.User+`", "password": "guess"}`)
	}
}

func TestAGuesserDoesNotHoldUpThoseWhoHaveProvedThemselves(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy())
	console := visitor{t: t, console: d.HTTP, from: "127.0.0.1"}.signIn(superUser.User, superUser.Password)
	conn := harness.Dial(t, d.Broker)
	conn.Do(superUser.Sign(harness.TopicRequest("orders", 1)))

	for i := range 5 { // a guess comes back in a tenth of a second, so one round could pass by luck
		grant := harness.Request(remoting.CreateACL, harness.Fields{"subject": "User:" + superUser.User})
		grant.Body = fmt.Appendf(nil, `{"policies":[{"entries":[{"resource":"Topic:t%d","actions":["Pub"],"decision":"Allow"}]}]}`, i)
		conn.Do(superUser.Sign(grant))
		useUpGuesses(t, d)
		conn.Do(superUser.Sign(harness.SendRequest("orders", "after a new rule")))
		console.expect(http.StatusOK, "topic", `"orders"`)
	}
}

// guardedReplica returns a node that passes requests on to its master, which has the topic t.
func guardedReplica(t *testing.T, more ...string) *harness.Daemon {
	s := newSubnet(t)
	var nodes []*harness.Daemon
	for host := 1; host <= 3; host++ {
		settings := more
		for key, value := range guardedBy() {
			settings = append(settings, key, value)
		}
		nodes = append(nodes, s.start("serve", host, settings...))
	}
	cli, status := operatorOf(t, nodes[0]), ""
	harness.Await(t, "a master with the topic, and two replicas", func() bool {
		_, _ = cli.try("", "topic create t")
		_, err := cli.try("", "topic describe t")
		status, _ = cli.try("", "cluster status")
		return err == nil && strings.Count(status, " yes ") == 3
	})
	if strings.Contains(status, nodes[0].Broker+" master") {
		return nodes[1]
	}
	return nodes[0]
}

func TestAReplicaPassesOnNoWrongSignatureOfAWhitelistedRequest(t *testing.T) {
	code := fmt.Sprint(remoting.GetMaxOffset)
	replica := guardedReplica(t, "authenticationWhitelist", code, "authorizationWhitelist", code)
	for range 300 {
		harness.Dial(t, replica.Broker).Do(wrongSuperUser.Sign(harness.Request(remoting.GetMaxOffset, harness.Fields{"topic": "t", "queueId": 0})))
	}
	// From another address, so only the replica's own can have been used up at the master.
	dialer := client.Dialer{From: netip.MustParseAddr("127.0.0.9")}
	for range 20 {
		conn, err := dialer.Dial(t.Context(), replica.Broker)
		require.NoError(t, err)
		response, err := conn.Call(t.Context(), superUser.Sign(harness.SendRequest("t", "passed on")))
		conn.Close()
		require.NoError(t, err)
		require.NotContains(t, string(response.Remark), "too many wrong")
	}
}

func TestAReplicaPassesOnNoSignatureOfAnOldPassword(t *testing.T) {
	replica := guardedReplica(t)
	cli, password := operatorOf(t, replica), "secret"
	cli.run(password, "user create shop")
	cli.run("", "acl grant shop Pub,Sub Topic:t")
	cli.run("", "acl grant shop Sub Group:g")
	// The change may come before the receive is held, or reach the master first.
	harness.Await(t, "the replica itself to end a held receive", func() bool {
		consumer := grpctest.Dial(t, []string{replica.GRPC}).As("shop", password).Consumer("g", "t")
		ended := make(chan string, 1)
		go func() {
			_, status, _ := consumer.TryReceive(harness.Patience / 2)
			ended <- status.GetMessage()
		}()
		consumer.Route("t")
		password += "!"
		cli.run(password, "user password shop")
		return strings.Contains(<-ended, "no longer accepted")
	})
}
