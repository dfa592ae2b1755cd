//go:build browser

package browser

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
)

type fields = harness.Fields

func start(t *testing.T, settings harness.Settings) (*harness.Daemon, *harness.Conn) {
	t.Parallel()
	d := harness.StartWith(t, settings)
	return d, harness.Dial(t, d.Broker)
}

func TestCreateSendFindAndReset(t *testing.T) {
	d, broker := start(t, harness.Settings{"monitorInterval": "100ms"})
	p := open(t, "http://"+d.HTTP)
	p.expect("Messages a second", "broker-a master "+d.Broker)
	p.await("the charts' lines", func() bool { return p.count(".plot .line") == 5 })

	p.click("Create a topic")
	p.fill("name", "no spaces", "queues", "1")
	p.click("Create")
	p.expect("may hold only letters")
	p.fill("name", "orders")
	p.click("Create")
	p.expect("Created orders on broker-a")

	const markup = `<img src=x onerror="document.title='ran'"><b id=bold>text</b>`
	p.click("orders")
	p.expect("No group consumes it")
	p.click("Send a message")
	p.fill("body", markup+"\u202e", "tag", markup, "keys", "order-17 <i>")
	p.click("Send")
	p.expect("order-17 <i> " + markup + `\u202e`)
	require.Equal(t, []string{markup + "\u202e"}, harness.Bodies(broker.ReadQueue("orders", 0)))

	group := broker.NewGroup()
	broker.Commit(group, "orders", 1)
	p.click("Messages")
	p.fill("value", "order-17")
	p.click("Search")
	p.expect("orders " + markup)
	p.click("20") // the year that it was stored in
	p.expect("stored "+markup, group+" consumed")
	require.Zero(t, p.count("main img, main i, #bold"))

	p.click(group)
	p.click("Reset offsets")
	p.fill("to", "0")
	p.expect("will consume 1 message again, and skip 0")
	require.EqualValues(t, 1, broker.Committed(group, "orders"))
	p.click("Reset")
	p.expect("Lag 1 oldest")
	require.Zero(t, broker.Committed(group, "orders"))
}

func TestTroublesAreShownAndDeadLettersRedriven(t *testing.T) {
	d, broker := start(t, harness.Settings{"monitorInterval": "100ms", "alertLagAge": "1s"})
	topic, failing := broker.NewTopic(1), broker.NewGroup()
	broker.Send(topic, "poison")
	broker.Commit(failing, topic, 0)
	broker.Do(harness.Request(remoting.ConsumerSendBack, fields{"group": failing, "offset": broker.ReadQueue(topic, 0)[0].Position(), "delayLevel": -1}))
	broker.Do(harness.SendRequest(topic, "later", harness.Properties("TIMER_DELAY_SEC", "9000", "UNIQ_KEY", "TIMER1")))
	broker.Do(harness.SendRequest(topic, "half", harness.Properties("TRAN_MSG", "true", "PGROUP", "shop", "UNIQ_KEY", "HALF1")))
	broker.Ask(harness.PullRequest("misspelt", 0))
	for _, tag := range []string{"red", "blue"} {
		d.Consumer(harness.Subscription{Topic: topic, Group: "mixed", Selector: consumer.MessageSelector{Type: consumer.TAG, Expression: tag}})
	}

	p := open(t, "http://"+d.HTTP+"/#/groups/mixed")
	p.expect("Members subscribe differently to "+topic, "Members 2 mismatched")
	p.click("Pending")
	p.expect("HALF1 shop", "1 timer", "in 2 h")
	p.click("TIMER1")
	p.expect("as it was held back", "later")
	p.click("Alerts")
	p.expect("misspelt", failing)
	p.click("Actors")
	p.expect("commitlog running")
	p.click("Cluster")
	p.expect("without automatic failover", d.Broker)

	p.click("Dead letters")
	p.expect(failing + " – 1")
	p.click("Redrive")
	p.expect("1 dead letter will go back to " + failing)
	p.click("Redrive")
	p.expect(failing + " 1 sent back 0")
}

func TestFailoverIsShownAndAbandonedTransactionsRedriven(t *testing.T) {
	host := fmt.Sprintf("127.%d.%d.1", 1+rand.IntN(254), rand.IntN(256)) // since peers keep the default ports
	d, broker := start(t, harness.Settings{
		"peers": host, "bindAddress": host, "listenPort": "10911", "namesrvListenPort": "9876", "minInSyncReplicas": "1",
		"transactionTimeOut": "0", "transactionCheckInterval": "100ms", "transactionCheckMax": "1",
	})
	p := open(t, "http://"+d.HTTP+"/#/cluster")
	p.expect(d.Broker+" master in sync", "writes need 1 in sync", "Leader "+d.Namesrv)
	broker.Do(harness.SendRequest(broker.NewTopic(1), "half", harness.Properties("TRAN_MSG", "true", "PGROUP", "shop", "UNIQ_KEY", "HALF1")))
	p.click("Dead letters")
	p.expect("HALF1")
	p.click("Redrive")
	p.expect("The producers of 1 abandoned transaction")
	p.click("Redrive")
	p.expect("1 sent back")
}

func TestTenThousandTopicsComeAPageAtATime(t *testing.T) {
	d, broker := start(t, nil)
	configs := make([]remoting.TopicConfig, 10_000)
	for i := range configs {
		configs[i] = remoting.NewTopicConfig(fmt.Sprintf("tenant-%04d", i), 4)
	}
	broker.Do(harness.JSONRequest(remoting.UpdateTopicList, fields{"topicConfigList": configs}))
	p := open(t, "http://"+d.HTTP+"/#/topics")
	p.expect("1–50 of 10,000")
	require.Equal(t, 50, p.count("tbody tr"))
	p.click("Next")
	p.expect("tenant-0099", "51–100 of 10,000")
	p.do(chromedp.SendKeys(chromedp.CSS("[name=search]"), "T-999"))
	p.expect("tenant-9999", "1–10 of 10")
}

func TestSigningInAndOut(t *testing.T) {
	d, _ := start(t, harness.Settings{"authenticationEnabled": "true", "authorizationEnabled": "true", "initAuthenticationUser": "admin:pässword"})
	p := open(t, "http://"+d.HTTP+"/#/cluster")
	p.fill("user", "admin", "password", "wrong")
	p.click("Sign in")
	p.expect("with that password")
	require.NotContains(t, p.text(), "broker-a")
	p.fill("password", "pässword")
	p.click("Sign in")
	p.expect("broker-a master")
	p.do(chromedp.Reload())
	p.click("Sign out admin")
	p.expect("Password Sign in")
}

func TestAnotherSiteCanNeitherReadNorChange(t *testing.T) {
	d, _ := start(t, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html><body>another site") }))
	defer site.Close()
	const attempt = `fetch(%q, { method: "POST", mode: %q, headers: { "Content-Type": %q }, body: '{"name": "planted"}' })
		.then((response) => response.text(), () => "")`
	api := "http://" + d.HTTP + "/api/create-topic"
	rebound := strings.Replace(api, "127.0.0.1", foreignHost, 1)

	p := open(t, strings.Replace(site.URL, "127.0.0.1", foreignHost, 1))
	for _, origin := range []string{strings.Replace(site.URL, "127.0.0.1", foreignHost, 1), site.URL} { // another host, then another port
		p.do(chromedp.Navigate(origin))
		p.expect("another site")
		for mode, contentType := range map[string]string{"cors": "application/json", "no-cors": "text/plain"} {
			answer, err := evaluate[string](p, attempt, api, mode, contentType)
			require.NoError(t, err)
			require.Empty(t, answer)
		}
	}
	// Once a site has pointed its own name here, the browser takes the console for that site's.
	p.do(chromedp.Navigate(rebound))
	answer, err := evaluate[string](p, attempt, rebound, "cors", "application/json")
	require.NoError(t, err)
	require.Contains(t, answer, "does not answer to that host name")
	require.Nil(t, harness.Dial(t, d.Namesrv).Route("planted"))

	p.do(chromedp.Navigate("http://" + d.HTTP))
	answer, err = evaluate[string](p, attempt, api, "cors", "application/json")
	require.NoError(t, err)
	require.JSONEq(t, `["broker-a"]`, answer, "the console's own page may do the same")
	_, err = evaluate[string](p, `document.body.innerHTML = "<b>markup</b>"`)
	require.ErrorContains(t, err, "TrustedHTML")
}
