package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/netio/certs/certstest"
)

var superUser = auth.Credentials{User: "admin", Password: "admin-secret"}

// guardedBy turns access control on, with more settings as pairs of a key and its value.
func guardedBy(more ...string) harness.Settings {
	settings := harness.Settings{
		"authenticationEnabled": "true", "authorizationEnabled": "true", "initAuthenticationUser": superUser.User + ":" + superUser.Password,
	}
	for pair := range slices.Chunk(more, 2) {
		settings[pair[0]] = pair[1]
	}
	return settings
}

// operator runs commands against one daemon, with the environment that an administrator would export.
type operator struct {
	t   *testing.T
	env []string
}

func operatorOf(t *testing.T, d *harness.Daemon, env ...string) operator {
	return operator{t, append([]string{"NAMESRV_ADDR=" + d.Namesrv, "APOGEE_USER=" + superUser.User, "APOGEE_PASSWORD=" + superUser.Password}, env...)}
}

func (o operator) try(input, line string) (string, error) {
	cmd := exec.CommandContext(o.t.Context(), harness.Binary(o.t), strings.Fields(line)...)
	cmd.Env, cmd.Stdin = o.env, strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), err
}

func (o operator) run(input, line string) string {
	o.t.Helper()
	output, err := o.try(input, line)
	require.NoError(o.t, err, "%s: %s", line, output)
	return output
}

func (o operator) fails(line, want string) {
	o.t.Helper()
	output, err := o.try("", line)
	require.Error(o.t, err, "%s: %s", line, output)
	require.Contains(o.t, output, want)
}

func TestGoClientsSignAsTheUsersThatTheCLIMakes(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy("messageDelayLevel", "10ms"))
	for _, topic := range []string{"orders", "audit"} {
		harness.Dial(t, d.Broker).Do(superUser.Sign(harness.TopicRequest(topic, 1)))
	}
	cli := operatorOf(t, d)
	cli.run("\uFEFFshop-secret\r\n", "user create shop")
	cli.run("billing-secret", "user create billing")
	cli.run("", "acl grant shop Pub Topic:* --from 127.0.0.0/8")
	cli.run("", "acl deny shop All Topic:audit")
	cli.run("", "acl grant billing Sub Topic:orders Group:billing")
	d.Restart()
	require.Equal(t, "USER DECISION ACTIONS RESOURCE FROM POLICY BROKER shop Deny All Topic:audit anywhere Custom "+d.Broker+
		" shop Allow Pub Topic:* 127.0.0.0/8 Custom "+d.Broker, cli.run("", "acl list shop"))

	for _, encrypted := range []bool{false, true} {
		shop := d.Producer(producer.WithTls(encrypted), producer.WithCredentials(primitive.Credentials{AccessKey: "shop", SecretKey: "shop-secret", SecurityToken: "token"}))
		shop.Send(harness.Message("orders", "订单").WithTag("a").WithKeys([]string{"k"}))
		shop.Send(harness.Message("orders", "b1"), harness.Message("orders", "b2"))
		_, err := shop.SendSync(t.Context(), harness.Message("audit", "x"))
		require.ErrorContains(t, err, `user "shop" has no permission for Pub on "Topic:audit"`)
	}
	_, err := d.Producer().SendSync(t.Context(), harness.Message("orders", "x"))
	require.ErrorContains(t, err, auth.RemarkUnsigned)

	failOnce := func(m *primitive.MessageExt) consumer.ConsumeResult {
		if string(m.Body) == "订单" && m.ReconsumeTimes == 0 {
			return consumer.ConsumeRetryLater
		}
		return consumer.ConsumeSuccess
	}
	d.Consumer(harness.Subscription{Topic: "orders", Group: "billing", Handle: failOnce}, consumer.WithTls(true),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		consumer.WithCredentials(primitive.Credentials{AccessKey: "billing", SecretKey: "billing-secret"}),
	).Expect("订单", "订单", "订单", "订单", "b1", "b1", "b2", "b2")
	require.Contains(t, d.Logs(), "has no permission for Pub")
	require.NotContains(t, d.Logs(), "-secret")
}

type committer struct{}

func (committer) ExecuteLocalTransaction(*primitive.Message) primitive.LocalTransactionState {
	return primitive.CommitMessageState
}

func (committer) CheckLocalTransaction(*primitive.MessageExt) primitive.LocalTransactionState {
	return primitive.RollbackMessageState
}

func TestGoTransactionsAreSigned(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy())
	cli, keys := operatorOf(t, d), primitive.Credentials{AccessKey: "shop", SecretKey: "shop-secret"}
	cli.run(keys.SecretKey, "user create shop")
	cli.run("", "acl grant shop Pub,Sub Topic:orders Group:shop")
	harness.Dial(t, d.Broker).Do(superUser.Sign(harness.TopicRequest("orders", 1)))

	p, err := rocketmq.NewTransactionProducer(committer{}, d.ProducerOptions(producer.WithCredentials(keys))...)
	require.NoError(t, err)
	require.NoError(t, p.Start())
	defer func() { _ = p.Shutdown() }()
	_, err = p.SendMessageInTransaction(context.Background(), harness.Message("orders", "paid"))
	require.NoError(t, err)
	d.Consumer(harness.Subscription{Topic: "orders", Group: "shop"}, consumer.WithCredentials(keys),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset)).Expect("paid")
	require.NotContains(t, d.Logs(), "refusing a request")
}

func TestUserCommandsSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, guardedBy())
	cli := operatorOf(t, d)
	operatorOf(t, d, "APOGEE_USER=").fails("user list", "add --user NAME")
	operatorOf(t, d, "APOGEE_PASSWORD=").fails("user list", "put it in APOGEE_PASSWORD")
	operatorOf(t, d, "APOGEE_PASSWORD=guess").fails("actors", `no user "admin" with that password`)
	cli.fails("user list --tls", "--tls-insecure")
	cli.fails("user create shop", "holds no password")
	cli.fails("acl grant shop Pub Topic:orders", `there is no user "shop"`)

	cli.run("first", "user create shop --tls-insecure")
	cli.run("second", "user password shop")
	cli.run("", "user update shop --type super")
	shop := operatorOf(t, d, "APOGEE_USER=shop", "APOGEE_PASSWORD=second")
	require.JSONEq(t, `{"`+d.Broker+`": [{"username": "admin", "userType": "Super", "userStatus": "enable"},
		{"username": "shop", "userType": "Super", "userStatus": "enable"}]}`, shop.run("", "user list --json"))

	cli.fails("acl grant shop Publish Topic:orders", `no action "Publish"`)
	cli.run("", "acl grant shop Pub Topic:a Topic:b")
	cli.run("", "acl revoke shop Topic:a --yes")
	cli.fails("acl revoke shop Topic:a --yes", "no such rule")
	require.Contains(t, cli.run("", "acl list"), "shop Allow Pub Topic:b")
	cli.fails("user delete shop", "add --yes")
	cli.run("", "user delete shop --yes")
	shop.fails("user list", "with that password")
}

func TestPrintedSettingsHideSecrets(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"-p", "-m"} {
		result := harness.Run(t, "serve", flag, "--authenticationEnabled", "--initAuthenticationUser=a:hunter2", "--innerClientAuthenticationCredentials=b:hunter2")
		require.Contains(t, result.Stdout, "authenticationEnabled=true")
		require.NotContains(t, result.Stdout+result.Stderr, "hunter2")
	}
}

func TestCommandsCheckTheServersCertificate(t *testing.T) {
	t.Parallel()
	authority := certstest.NewAuthority(t)
	files := authority.Issue("server")
	require.NoError(t, os.Chmod(files.Key, 0o644))
	d := harness.StartWith(t, guardedBy("tls.server.certPath", files.Cert, "tls.server.keyPath", files.Key))
	require.Contains(t, d.Logs(), "chmod 600")
	require.Contains(t, operatorOf(t, d, "APOGEE_TLS_CA="+authority.Path).run("", "user list"), "admin Super enable")
	operatorOf(t, d).fails("user list --tls-ca "+certstest.NewAuthority(t).Path, "unknown authority")
}

func TestBenchSignsAndEncrypts(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, "bench", "send", "pop", "--count=500", "--signed", "--tls", "--dir", t.TempDir(), "--set", "mappedFileSizeCommitLog=32MiB")
	require.Zero(t, result.Status, "%s%s", result.Stdout, result.Stderr)

	d := harness.StartWith(t, guardedBy())
	require.Contains(t, operatorOf(t, d).run("", "bench send --count=500 --batch=5 --binary --tls-insecure -n "+d.Namesrv), "send: passed")
	operatorOf(t, d, "APOGEE_USER=").fails("bench send --count=500 -n "+d.Namesrv, "not signed")
}
