//go:build sdks

// Package sdks follows docs/grpc-examples.md against the built binary, and then runs the suites in testdata with
// the Python and Node.js SDKs that it installed. It needs Java 25, Maven 3.10, Python 3.15 and Node.js 26:
//
//	go test -tags sdks ./cmd/e2e/sdks
//
// The suites of the Java SDK are in package java.
package sdks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/certs/certstest"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestJava(t *testing.T) {
	t.Parallel()
	newProject(t, "Java", "java").runExample(t)
}

func TestPython(t *testing.T) {
	t.Parallel()
	p := newProject(t, "Python", "python")
	p.runExample(t)
	p.runSuite(t, "venv/bin/python", "suite.py")
	p.shell(t, "venv/bin/pip install -q mypy==2.5.0 && venv/bin/mypy --strict --ignore-missing-imports "+p.source, "PIP_COMPILE=0")
}

func TestNode(t *testing.T) {
	t.Parallel()
	p := newProject(t, "Node.js", "js")
	p.runExample(t)
	p.runSuite(t, "node --test-force-exit --test-reporter=spec", "suite.mjs") // a push consumer's shutdown would wait for its open polls
	p.shell(t, "npm install --prefix . --no-audit typescript@7.1.2 @types/node@26.6.13 && "+
		"npx tsc --noEmit --strict --checkJs --skipLibCheck --module nodenext "+p.source)
}

// runSuite prepares what both suites expect: typed topics, groups, a message from the Remoting client, and a second
// daemon that demands TLS and a password. Afterwards the Remoting client reads what the suite sent to it.
func (p project) runSuite(t *testing.T, interpreter, suite string) {
	d := harness.StartWith(t, harness.Settings{"transactionTimeOut": "500", "transactionCheckInterval": "200"})
	broker := harness.Dial(t, d.Broker)
	for topic, kind := range map[string]string{
		"fifo": "FIFO", "delay": "DELAY", "transaction": "TRANSACTION", "lite": "LITE", "from-remoting": "NORMAL", "to-remoting": "NORMAL",
	} {
		broker.Do(harness.TopicRequest(topic, 2, harness.Fields{"attributes": "+message.type=" + kind}))
	}
	soon := map[string]any{"type": "CUSTOMIZED", "customizedRetryPolicy": map[string]any{"next": []int{100, 100, 100, 100, 100}}}
	for _, group := range []map[string]any{
		{"groupName": "fifo", "consumeMessageOrderly": true},
		{"groupName": "retry", "groupRetryPolicy": soon},
		{"groupName": "lite", "attributes": map[string]string{"+lite.bind.topic": "lite"}},
	} {
		broker.Do(harness.JSONRequest(remoting.UpdateGroup, group))
	}
	large := strings.Repeat("订单 ", 5000)
	compressed := harness.Message("from-remoting", large).WithTag("已付").WithKeys([]string{"k1", "k2"})
	compressed.WithProperty("region", "东")
	sent := d.Producer(producer.WithCompressMsgBodyOverHowmuch(1024)).Send(compressed)

	authority := certstest.NewAuthority(t)
	files := authority.Issue("localhost") // the name that the Node.js suite dials
	guarded := harness.StartWith(t, harness.Settings{
		"authenticationEnabled": "true", "authorizationEnabled": "true", "initAuthenticationUser": "admin:admin-secret",
		"tlsMode": "enforcing", "tls.server.certPath": files.Cert, "tls.server.keyPath": files.Key,
	})

	text, err := os.ReadFile(filepath.Join("testdata", suite))
	require.NoError(t, err)
	p.write(t, suite, string(text))
	t.Log(p.client(t, interpreter+" "+suite, "ENDPOINT="+d.GRPC, "GUARDED_ENDPOINT="+guarded.GRPC,
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH="+authority.Path, "REMOTING_ID="+sent.MsgID))

	require.Contains(t, guarded.Logs(), "with that password", "the cause for which the suite's last producer was refused")
	got := d.Consumer(harness.Subscription{Topic: "to-remoting"}).Expect(large)[0]
	require.Equal(t, "已付", got.GetTags())
	require.ElementsMatch(t, []string{"k1", "k2"}, strings.Fields(got.GetKeys()))
	require.Equal(t, "东", got.GetProperty("region"))
	id, err := os.ReadFile(filepath.Join(p.dir, "sent-id"))
	require.NoError(t, err)
	require.Equal(t, string(id), got.MsgId)
}
