package alerts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/webhook"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func TestTroubleIsToldOnceAsItFiresAndOnceAsItResolves(t *testing.T) {
	// One check a second; x is trouble. It fires after 2 s of it, and resolves after 3 s without.
	const found, want = "xx.xxxx..x.....xxx", ".....F......R....F"
	w, got := Watch{Name: "n"}, ""
	for i, c := range found {
		var troubles []Trouble
		if c == 'x' {
			troubles = []Trouble{{"s", "m"}}
		}
		switch events := w.Check(second(i), troubles, 2*time.Second, 3*time.Second); {
		case len(events) == 0:
			got += "."
		case events[0].Firing:
			got += "F"
			require.Equal(t, []remoting.Alert{{Name: "n", Subject: "s", Message: "m", Since: second(i - 2).UnixMilli()}}, w.Firing())
		default:
			got += "R"
			require.Empty(t, w.Firing())
		}
	}
	require.Equal(t, want, got)
}

func TestManyTroublesShareOneAlert(t *testing.T) {
	var w Watch
	var troubles []Trouble
	for i := range 10_000 {
		troubles = append(troubles, Trouble{fmt.Sprint(i), "late"})
	}
	events := w.Check(second(0), troubles, 0, 0)
	require.Len(t, events, MaxSubjects+1)
	require.Equal(t, "9900 more, such as: late", events[0].Message)
	require.Empty(t, w.Check(second(1), troubles, 0, 0))
}

func TestGrowthForgetsWhatIsOlderThanTheWindow(t *testing.T) {
	var g Growth
	for _, step := range []struct{ at, total, want int64 }{{0, 2, 2}, {50, 5, 5}, {99, 5, 5}, {100, 5, 3}, {150, 5, 0}, {160, 6, 1}, {170, 2, 2}} {
		require.Equal(t, step.want, g.Within(100*time.Second, second(int(step.at)), map[string]int64{"c": step.total})["c"], "at %d", step.at)
	}
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func startWebhook(t *testing.T, serve http.HandlerFunc) (func(Event), *httptest.Server, lines) {
	server, log := httptest.NewServer(serve), make(lines, 100)
	t.Cleanup(server.Close)
	hook := webhook.Start(server.URL+"/secret-token", time.Microsecond)
	t.Cleanup(hook.Close)
	return PostTo(hook, Origin{Node: "node"}, zerolog.New(log)), server, log
}

func TestWebhookRetriesInOrderAndGivesUp(t *testing.T) {
	posts, failures := make(chan payload, 100), map[string]int{"flaky": 2, "dead": 1000}
	post, _, log := startWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		var p payload
		_ = json.NewDecoder(r.Body).Decode(&p)
		if failures[p.Subject]--; failures[p.Subject] >= 0 {
			w.WriteHeader(http.StatusBadGateway)
		} else if p.Subject == "moved" {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}
		posts <- p
	})
	for _, subject := range []string{"flaky", "dead", "moved", "last"} {
		post(Event{Name: "n", Subject: subject, Message: "<!channel>", Firing: true})
	}
	var got []string
	for p := range posts {
		if got = append(got, p.Subject); p.Subject == "last" {
			require.Equal(t, "[FIRING] n on node: &lt;!channel&gt;", p.Text)
			break
		}
	}
	require.Equal(t, strings.Repeat("flaky ", 3)+strings.Repeat("dead ", webhook.Attempts)+"moved last", strings.Join(got, " "))
	require.Contains(t, <-log, "it answered 502")
	require.Contains(t, <-log, "it answered 302")
}

func TestDeadWebhookBlocksNobodyAndKeepsItsSecret(t *testing.T) {
	release := make(chan struct{})
	hung, _, log := startWebhook(t, func(http.ResponseWriter, *http.Request) { <-release })
	defer close(release)
	for range webhook.MaxWaiting + 2 {
		hung(Event{})
	}
	require.Contains(t, <-log, "1000 others are waiting")

	gone, server, log := startWebhook(t, nil)
	server.Close()
	gone(Event{})
	line := <-log
	require.Contains(t, line, "did not reach alertWebhook")
	require.NotContains(t, line, "secret-token")
}
