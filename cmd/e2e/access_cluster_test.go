package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/certs/certstest"
)

func TestANameServerTakesChangesOnlyFromItsUsers(t *testing.T) {
	t.Parallel()
	namesrv := harness.StartCommand(t, "namesrv", guardedBy("innerClientAuthenticationCredentials", "inner:inner-secret"))
	stranger := harness.StartCommand(t, "broker", harness.Settings{"namesrvAddr": namesrv.Namesrv, "brokerName": "stranger"})
	harness.Await(t, "the stranger's refusal", func() bool { return strings.Contains(stranger.Logs(), "not signed") })
	harness.StartCommand(t, "broker", guardedBy("namesrvAddr", namesrv.Namesrv, "brokerName", "member",
		"innerClientAuthenticationCredentials", `{"accessKey":"inner","secretKey":"inner-secret"}`))

	for _, address := range []string{namesrv.Namesrv, harness.StartWith(t, guardedBy()).Namesrv} {
		awaitRoute(t, address, remoting.TemplateTopic, 1)
		conn := harness.Dial(t, address)
		for _, change := range []remoting.Command{
			harness.Request(remoting.PutKVConfig, harness.Fields{"namespace": "n", "key": "k", "value": "v"}),
			harness.Request(remoting.DeleteTopicInNamesrv, harness.Fields{"topic": remoting.TemplateTopic}),
		} {
			conn.Ask(change).Expect(remoting.NoPermission)
			conn.Ask(auth.Credentials{User: superUser.User, Password: "guess"}.Sign(change)).Expect(remoting.NoPermission)
			conn.Do(superUser.Sign(change))
		}
	}
	require.Contains(t, harness.Run(t, "namesrv", "--listenPort=0", "--authenticationEnabled").Stderr, "add initAuthenticationUser")
}

func TestBrokersRegisterWhereClientCertificatesAreRequired(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t)
	server, client := authority.Issue("server"), authority.Issue("client")
	d := harness.StartWith(t, guardedBy("tlsMode", "enforcing", "tls.server.need.client.auth", "require",
		"tls.server.certPath", server.Cert, "tls.server.keyPath", server.Key, "tls.server.trustCertPath", authority.Path))
	second := harness.StartCommand(t, "broker", guardedBy("namesrvAddr", d.Namesrv, "brokerName", "second",
		"tls.server.certPath", server.Cert, "tls.server.keyPath", server.Key,
		"tls.client.certPath", client.Cert, "tls.client.keyPath", client.Key, "tls.client.trustCertPath", authority.Path))

	cli := operatorOf(t, d)
	cli.fails("user list", "add --tls")
	cli.fails("user list --tls-ca "+authority.Path, "no name server answered")
	certified := " --tls-ca " + authority.Path + " --tls-cert " + client.Cert + " --tls-key " + client.Key
	harness.Await(t, "the second broker to register", func() bool { return strings.Contains(cli.run("", "status"+certified), second.Broker) })
	created := cli.run("secret", "user create shop"+certified)
	require.Equal(t, "Created user shop on "+d.Broker+". Created user shop on "+second.Broker+".", created)
}
