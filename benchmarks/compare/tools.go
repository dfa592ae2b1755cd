//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/load"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// population is what a server holds. The backlog is in topic0, which every group consumes; each other topic has 10 messages.
type population struct{ topics, groups, backlog int }

// toolRow is a command or, if it starts with a slash, a call of the console and its body. ID and BROKER stand for an id and an address.
type toolRow struct {
	call    string
	shows   string // is in a right answer
	mqadmin string // the nearest command, whose answer shows the same
}

func toolRows() []toolRow {
	return []toolRow{
		{"status", "broker-a", "clusterList"},
		{"topic list", "topic0", "topicList"},
		{"topic describe topic0", "broker-a", "topicStatus -t topic0"},
		{"group list", "group0", ""},
		{"group describe group0", "topic0", "consumerProgress -g group0 -t topic0"},
		{"group reset group0 --topic topic0 --to latest --dry-run", "topic0", ""},
		{"tail topic0 --last 100", "binary data", ""},
		{"message ID", "group0", ""},
		{"message --topic topic0 --key 订单-7", "topic0", ""},
		{"message --key 订单-7", "topic0", ""},
		{"dlq list", "group0", ""},
		{"send topic0 hello", "broker-a", "sendMessage -t topic0 -p hello"},
		{`/status {}`, "broker-a", ""},
		{`/samples {}`, "[", ""},
		{`/topics {}`, "topic0", ""},
		{`/topic "topic0"`, "group0", ""},
		{`/latest {"topic":"topic0"}`, "topic0", ""},
		{`/groups {}`, "group0", ""},
		{`/group "group0"`, "topic0", ""},
		{`/find {"key":"订单-7"}`, "topic0", ""},
		{`/message "ID"`, "group0", ""},
		{`/dead-letters {}`, "group0", ""},
		{`/timers {}`, "[", ""},
		{`/transactions {}`, "[", ""},
		{`/refusals {}`, "[", ""},
		{`/actors "BROKER"`, "running", ""},
	}
}

func (o *options) compareTools(ctx context.Context, w io.Writer) error {
	small, large := population{1, 1, 1_024}, population{10_000, 1_000, 100_000}
	rows := toolRows()
	cells := make([]string, len(rows))
	addColumn := func(start starter, how setup, p population, call func(s *server, r toolRow, id string) (string, error)) error {
		return o.withServer(ctx, start, how, func(s *server) error {
			progress("storing %d topics and %d groups", p.topics, p.groups)
			id, err := s.populate(ctx, p)
			for i := 0; i < len(rows) && err == nil; i++ {
				var millis float64
				if !how.async || rows[i].mqadmin != "" {
					millis, err = o.timeTool(rows[i], func() (string, error) { return call(s, rows[i], id) })
				}
				cells[i] += " " + withUnit(millis, " ms") + " |"
			}
			return err
		})
	}
	for _, p := range []population{small, large} {
		err := addColumn(o.startApogee, setup{}, p, func(s *server, r toolRow, id string) (string, error) {
			call := strings.NewReplacer("ID", id, "BROKER", s.broker).Replace(r.call)
			if path, body, _ := strings.Cut(call, " "); path[0] == '/' {
				return post("http://"+s.http+"/api"+path, body)
			}
			return runTool(ctx, nil, o.apogeeBinary(), append(strings.Fields(call), "-n", s.nameServer)...)
		})
		if err != nil {
			return err
		}
	}
	err := addColumn(o.startRocketMQ, setup{async: true}, small, func(s *server, r toolRow, _ string) (string, error) {
		java := []string{"-Duser.home=" + filepath.Join(s.dir, "mqadmin"), "-cp", o.classPath(rocketMQRelease), "org.apache.rocketmq.tools.command.MQAdminStartup"}
		return runTool(ctx, []string{"ROCKETMQ_HOME=" + o.homeOf(rocketMQRelease), "NAMESRV_ADDR=" + s.nameServer}, "java", append(java, strings.Fields(r.mqadmin)...)...)
	})
	if err != nil {
		return err
	}
	fmt.Fprint(w, "| Command, or call of the console | Small | Large | RocketMQ, small | With `mqadmin` |\n|---|--:|--:|--:|---|\n")
	for i, r := range rows {
		if r.mqadmin != "" {
			r.mqadmin = "`" + r.mqadmin + "`"
		}
		fmt.Fprintf(w, "| `%s` |%s %s |\n", r.call, cells[i], r.mqadmin)
	}
	return nil
}

// timeTool returns the median in milliseconds.
func (o *options) timeTool(r toolRow, call func() (string, error)) (float64, error) {
	took := make([]time.Duration, o.rounds)
	for round := range took {
		start := time.Now()
		answer, err := call()
		if took[round] = time.Since(start); err == nil && !strings.Contains(answer, r.shows) {
			err = fmt.Errorf("the answer lacks %q: %.500s", r.shows, answer)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", r.call, err)
		}
	}
	millis := medianOf(took, func(d time.Duration) float64 { return d.Seconds() * 1000 })
	progress("%s: %s ms", r.call, rounded(millis))
	return millis, nil
}

func post(url, body string) (string, error) {
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("%s: %s", response.Status, answer))
	}
	return string(answer), err
}

// populate gives each group a lag in topic0 and in its share of the other topics, and one group in 100 a dead letter.
// It returns the id of a message in topic0.
func (s *server) populate(ctx context.Context, p population) (id string, err error) {
	topics, groups, share := make([]string, p.topics), make([]int, p.groups), p.topics/p.groups
	for i := range topics {
		topics[i] = fmt.Sprint("topic", i)
	}
	for i := range groups {
		groups[i] = i
	}
	if err := errors.Join(await(ctx, s.process, s.isRegistered), s.createTopics(ctx, "NORMAL", topics...), s.storeBacklog(ctx, topics[0], int64(p.backlog))); err != nil {
		return "", err
	}
	sent, err := s.call(ctx, load.BareSend(topics[0], 0))
	if err != nil {
		return "", err
	}
	id = string(sent.Fields.Get("msgId"))
	_, position, err := record.ParseID(id)
	return id, errors.Join(err, admin.ForEach(topics[1:], func(topic string) (err error) {
		for n := 0; n < 10 && err == nil; n++ {
			_, err = s.call(ctx, load.BareSend(topic, n%clientQueues))
		}
		return err
	}), admin.ForEach(groups, func(i int) error {
		group := fmt.Sprint("group", i)
		err := s.createGroup(ctx, group, append(topics[:1:1], topics[i*share:(i+1)*share]...)...)
		if err == nil && i%100 == 0 {
			_, err = s.call(ctx, admin.Request(remoting.ConsumerSendBack, "group", group, "offset", position, "delayLevel", -1, "originTopic", topics[0], "maxReconsumeTimes", 0))
		}
		return err
	}))
}
