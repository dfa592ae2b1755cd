package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// Conn makes raw requests, and fails the test if one goes unanswered.
type Conn struct {
	*client.Conn
	t testing.TB
}

// Dial connects to a broker or a name server.
func Dial(t testing.TB, address string) *Conn {
	t.Helper()
	conn, err := client.Dial(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return &Conn{Conn: conn, t: t}
}

// Response is an answer to a raw request.
type Response struct {
	*remoting.Frame
	t testing.TB
}

// Expect requires a status.
func (r Response) Expect(status int32) Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Code, "the status, with remark %q", r.Remark)
	return r
}

// Field returns a header field, which must be there.
func (r Response) Field(key string) string {
	r.t.Helper()
	require.Contains(r.t, r.Fields.Map(), key)
	return string(r.Fields.Get(key))
}

// Int returns a header field, which must be a number.
func (r Response) Int(key string) int64 {
	r.t.Helper()
	fields := r.Fields.Reader()
	n := fields.Int64(key)
	require.NoError(r.t, fields.Err())
	return n
}

// Decode reads a body of standard JSON.
func (r Response) Decode(v any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal(r.Body, v), "%s", r.Body)
}

// Records splits the body into messages.
func (r Response) Records() (records []record.Record) {
	r.t.Helper()
	for rest := r.Body; len(rest) > 0; {
		one, after, err := record.Cut(rest)
		require.NoError(r.t, err)
		records, rest = append(records, one), after
	}
	return records
}

// Bodies returns the bodies of records.
func Bodies(records []record.Record) (bodies []string) {
	for _, r := range records {
		bodies = append(bodies, string(r.Body()))
	}
	return bodies
}

// Ask returns the response, whatever its status.
func (c *Conn) Ask(request remoting.Command) Response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	frame, err := c.Call(ctx, request)
	require.NoError(c.t, err)
	return Response{Frame: frame, t: c.t}
}

// Do requires the request to succeed.
func (c *Conn) Do(request remoting.Command) Response {
	c.t.Helper()
	return c.Ask(request).Expect(remoting.Success)
}

// NewTopic creates a topic and returns its name.
func (c *Conn) NewTopic(queues int) string {
	c.t.Helper()
	topic := Name(c.t)
	c.Do(TopicRequest(topic, queues))
	return topic
}

// NewGroup creates a consumer group and returns its name.
func (c *Conn) NewGroup() string {
	c.t.Helper()
	group := Name(c.t)
	c.Do(JSONRequest(remoting.UpdateGroup, map[string]any{"groupName": group}))
	return group
}

// Store requires a send to succeed, and waits until its message can be read.
func (c *Conn) Store(send remoting.Command) Response {
	c.t.Helper()
	response := c.Do(send)
	c.AwaitOffset(send.Fields["topic"], int(response.Int("queueId")), response.Int("queueOffset"))
	return response
}

// AwaitOffset waits until a queue reaches past an offset, which may be a moment after the acknowledgement.
func (c *Conn) AwaitOffset(topic string, queue int, offset int64) {
	c.t.Helper()
	Await(c.t, fmt.Sprintf("offset %d of queue %d", offset, queue), func() bool { return c.End(topic, queue) > offset })
}

// End returns the offset that a queue's next message will get.
func (c *Conn) End(topic string, queue int) int64 {
	c.t.Helper()
	return c.Do(Request(remoting.GetMaxOffset, Fields{"topic": topic, "queueId": queue})).Int("offset")
}

// Send stores bodies in queue 0, one after the other.
func (c *Conn) Send(topic string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.Store(SendRequest(topic, body))
	}
}

// ReadQueue returns a queue's messages from offset 0 to its end.
func (c *Conn) ReadQueue(topic string, queue int) (records []record.Record) {
	c.t.Helper()
	for offset, end := int64(0), c.End(topic, queue); offset < end; {
		response := c.Do(PullRequest(topic, offset, Fields{"queueId": queue}))
		records, offset = append(records, response.Records()...), response.Int("nextBeginOffset")
	}
	return records
}

// Commit stores a group's offset in queue 0.
func (c *Conn) Commit(group, topic string, offset int64) {
	c.t.Helper()
	c.Do(Request(remoting.UpdateConsumerOffset, Fields{"consumerGroup": group, "topic": topic, "queueId": 0, "commitOffset": offset}))
}

// Committed returns a group's stored offset in queue 0, or -1.
func (c *Conn) Committed(group, topic string) int64 {
	c.t.Helper()
	response := c.Ask(Request(remoting.QueryConsumerOffset,
		Fields{"consumerGroup": group, "topic": topic, "queueId": 0, "setZeroIfNotFound": false}))
	if response.Code == remoting.QueryNotFound {
		return -1
	}
	return response.Expect(remoting.Success).Int("offset")
}

// Members returns the client ids of a group.
func (c *Conn) Members(group string) []string {
	c.t.Helper()
	response := c.Ask(Request(remoting.GetConsumerList, Fields{"consumerGroup": group}))
	if response.Code == remoting.SystemError {
		return nil
	}
	var body struct{ ConsumerIDList []string }
	response.Expect(remoting.Success).Decode(&body)
	return body.ConsumerIDList
}

// Route asks a name server for a topic's route, which is nil if the topic is unknown.
func (c *Conn) Route(topic string) (route *remoting.TopicRoute) {
	c.t.Helper()
	if response := c.Ask(Request(remoting.GetRoute, Fields{"topic": topic})); response.Code != remoting.TopicNotExist {
		response.Expect(remoting.Success).Decode(&route)
	}
	return route
}
