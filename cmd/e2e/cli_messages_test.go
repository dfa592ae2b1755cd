package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func TestCLISendsWhatAClientReceives(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	sh := shell{t, d.Namesrv}
	first := sh.try("", "send", "orders", "plain", "--tag", "paid", "--key", "a", "--key", "b", "--property", "region=eu,us")
	require.Contains(t, first.Stderr, "There was no topic orders")
	received := d.Consumer(harness.Subscription{Topic: "orders"})
	m := received.Expect("plain")[0]
	require.Equal(t, []string{"paid", "a b", "eu,us"}, []string{m.GetTags(), m.GetKeys(), m.GetProperty("region")})
	require.Contains(t, first.Stdout, m.MsgId)

	file := filepath.Join(t.TempDir(), "body")
	require.NoError(t, os.WriteFile(file, []byte("\xff\x00two\nlines"), 0o600))
	binary := printedJSON[admin.Receipt](sh, "send", "orders", "--file", file)
	require.Equal(t, "\xff\x00two\nlines", sh.run("message", binary.ID, "--raw"))
	require.Zero(t, sh.try("\uFEFFone\r\n\r\nlast", "send", "orders").Status)
	soon := printedJSON[admin.Receipt](sh, "send", "orders", "soon", "--delay", "300ms")
	received.Expect("plain", "\xff\x00two\nlines", "one", "last", "soon")
	require.False(t, printedJSON[[]admin.History](sh, "message", soon.ID)[0].Held)

	later := printedJSON[admin.Receipt](sh, "send", "orders", "later", "--delay", "1h")
	require.Nil(t, later.Offset)
	require.Contains(t, sh.run("message", later.OffsetID), "held back")
	tooLarge := sh.try("fits\n"+strings.Repeat("x", 5<<20)+"\nnever\n", "send", "orders")
	require.Contains(t, tooLarge.Stderr, "line 2, after 1 stored message: ")
	require.Equal(t, "fits\n", sh.run("tail", "orders", "--last", "1", "--raw"))
	sh.fails("holds no message", "send", "orders")
}

func TestCLITailsInTheOrderOfStoring(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	sh, broker := shell{t, d.Namesrv}, harness.Dial(t, d.Broker)
	topic := broker.NewTopic(3)
	var all []string
	for i := range 200 {
		all = append(all, fmt.Sprintln(i))
		tag := map[bool]string{true: "rare", false: "usual"}[i < 5]
		broker.Do(harness.SendRequest(topic, fmt.Sprint(i), fields{"queueId": i * i % 3}, harness.Properties("TAGS", tag, "n", fmt.Sprint(i))))
	}
	require.Equal(t, strings.Join(all[190:], ""), sh.run("tail", topic, "--raw"))
	require.Equal(t, strings.Join(all, ""), sh.run("tail", topic, "--raw", "--since", "earliest"))
	require.Equal(t, "2\n3\n4\n", sh.run("tail", topic, "--raw", "--last", "3", "--tag", "rare"))
	require.Equal(t, "70\n71\n", sh.run("tail", topic, "--raw", "--since", "1h", "--sql", "n BETWEEN 70 AND 71"))
	require.Empty(t, sh.run("tail", topic, "--since", time.Now().Format(time.RFC3339Nano), "--tag", "rare"))
	require.NotContains(t, sh.run("topic", "describe", topic), "TOOLS_CONSUMER")
}

func TestCLIFollowsAcrossARestartAndIntoNewQueues(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	sh := shell{t, d.Namesrv}
	sh.run("send", "orders", "before")
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	tail := harness.Command(ctx, t, "tail", "orders", "--follow", "--raw", "-n", d.Namesrv)
	output, err := tail.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tail.Start())
	defer func() { cancel(); _ = tail.Wait() }()
	lines := bufio.NewScanner(output)
	expect := func(want string) {
		require.True(t, lines.Scan(), "tail ended before %q", want)
		require.Equal(t, want, lines.Text())
	}
	expect("before")
	sh.run("send", "orders", "live")
	expect("live")
	d.Restart()
	sh.run("send", "orders", "restarted")
	expect("restarted")
	sh.run("topic", "update", "orders", "--queues", "6")
	sh.run("send", "orders", "in a new queue", "--queue", "5")
	expect("in a new queue")
}

func TestCLIKeepsMessageTextAsText(t *testing.T) {
	t.Parallel()
	d := harness.StartWith(t, nil)
	sh := shell{t, d.Namesrv}
	const hostile = "a\x1b]0;title\a\x1b[2J\r\u009b31m\u202e\x7f"
	sh.run("send", "orders", hostile+"\nId  forged", "--tag", hostile, "--key", "k", "--property", hostile+"="+hostile)
	for _, args := range [][]string{{"tail", "orders"}, {"tail", "orders", "--json"}, {"message", "--key", "k"}, {"message", "--key", "k", "--json"}} {
		output := sh.run(args...)
		require.Contains(t, output, "title")
		require.NotContains(t, output, "\nId  forged")
		require.False(t, strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q printed %q", args, output)
	}
	var m admin.Message
	require.NoError(t, json.Unmarshal([]byte(sh.run("tail", "orders", "--json")), &m))
	require.Equal(t, hostile, m.Tag)
}

func cliTellsWhatEachGroupDidWithAMessage(t *testing.T, d *harness.Daemon) {
	sh, broker := shell{t, d.Namesrv}, harness.Dial(t, d.Broker)
	topic, body := broker.NewTopic(1), strings.Repeat("compressed by the client ", 400)
	tracing := &primitive.TraceConfig{Access: primitive.Local, Resolver: d.Resolver()}
	sent := d.Producer(producer.WithTrace(tracing)).Send(harness.Message(topic, body).WithTag("paid"))

	sh.run("group", "create", "idle")
	broker.Commit("idle", topic, 0)
	d.Consumer(harness.Subscription{Topic: topic, Group: "picky", Selector: consumer.MessageSelector{Type: consumer.TAG, Expression: "other"}})
	done := d.Consumer(harness.Subscription{Topic: topic, Group: "done"}, consumer.WithTrace(tracing))
	done.Expect(body)
	broker.Commit("done", topic, 1) // as the client does within 5 s
	sh.run("group", "create", "failing")
	broker.Do(harness.Request(remoting.ConsumerSendBack, fields{"group": "failing", "offset": broker.ReadQueue(topic, 0)[0].Position(), "delayLevel": -1}))
	broker.Commit("failing", topic, 1)

	var h admin.History
	harness.Await(t, "the whole trace", func() bool {
		h = printedJSON[[]admin.History](sh, "message", sent.MsgID, "--topic", topic)[0]
		return len(h.Trace) == 3 && len(h.Groups) == 4 && h.Groups[0].State == admin.Consumed
	})
	require.Equal(t, body, h.Text)
	require.Less(t, h.Size, len(body))
	require.Equal(t, []string{"sent", "received", "processed"}, []string{h.Trace[0].What, h.Trace[1].What, h.Trace[2].What})
	require.Contains(t, sh.words("message", sent.OffsetMsgID), "done consumed or skipped 0 failing dead letter 1 idle not yet consumed 0 picky filtered out 0")
	require.Contains(t, sh.words("group", "describe", "failing"), "Dead letters 1")
	sh.run("dlq", "redrive", "failing")
	broker.AwaitOffset(topic, 0, 1)
	broker.Commit("failing", topic, 2)
	again := printedJSON[[]admin.History](sh, "message", sent.MsgID, "--topic", topic)[1]
	require.Equal(t, []admin.Outcome{{Group: "failing", State: admin.Consumed}}, again.Groups)
	sh.run("group", "delete", "failing", "--yes")
	require.NotContains(t, sh.run("topic", "list", "--all"), "%DLQ%failing")
}
