package daemontest

import (
	"context"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Request builds a request from pairs of a field's name and its value, which is sent as it prints.
func Request(code int32, pairs ...any) remoting.Command {
	request := remoting.Command{Code: code, Fields: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		request.Fields[pairs[i].(string)] = fmt.Sprint(pairs[i+1])
	}
	return request
}

// SendRequest builds a send, with pairs of a property's name and its value.
func SendRequest(topic string, queue int, body string, properties ...string) remoting.Command {
	var encoded record.Properties
	for i := 0; i < len(properties); i += 2 {
		encoded = encoded.Add(properties[i], []byte(properties[i+1]))
	}
	request := Request(remoting.SendMessage, "producerGroup", "rig", "topic", topic, "queueId", queue, "properties", string(encoded),
		"defaultTopic", remoting.TemplateTopic, "defaultTopicQueueNums", 4, "sysFlag", 0, "bornTimestamp", 0, "flag", 0)
	request.Body = []byte(body)
	return request
}

// Call asks the broker. The error is a lost connection or silence; a refusal is in the frame.
func (r *Rig) Call(request remoting.Command) (*remoting.Frame, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return r.conn.Load().Call(ctx, request)
}

// Ask requires an answer, whatever its status.
func (r *Rig) Ask(request remoting.Command) *remoting.Frame {
	r.t.Helper()
	response, err := r.Call(request)
	require.NoError(r.t, err)
	return response
}

// Do requires a request to succeed.
func (r *Rig) Do(request remoting.Command) *remoting.Frame {
	r.t.Helper()
	response := r.Ask(request)
	require.NoError(r.t, response.Err())
	return response
}

// Crash makes an actor panic, and returns once it has.
func (r *Rig) Crash(actorName string) {
	r.t.Helper()
	r.Do(Request(remoting.CrashActor, "name", actorName))
}

// NewTopic makes a readable and writable topic.
func (r *Rig) NewTopic(name string, queues int) {
	r.t.Helper()
	r.Do(Request(remoting.UpdateTopic, "topic", name, "readQueueNums", queues, "writeQueueNums", queues,
		"perm", remoting.PermRead|remoting.PermWrite, "defaultTopic", remoting.TemplateTopic, "topicFilterType", "SINGLE_TAG"))
}

// NewGroup makes a consumer group.
func (r *Rig) NewGroup(name string) {
	r.t.Helper()
	r.Do(remoting.Command{Code: remoting.UpdateGroup, Body: fmt.Appendf(nil, `{"groupName":%q}`, name)})
}

// ReadQueue returns all the messages that a queue has.
func (r *Rig) ReadQueue(topic string, queue int) (records []record.Record) {
	r.t.Helper()
	const carriesFilter = 4
	for offset := int64(0); ; {
		response := r.Ask(Request(remoting.PullMessage, "consumerGroup", "TOOLS_CONSUMER", "topic", topic, "queueId", queue,
			"queueOffset", offset, "maxMsgNums", 32, "sysFlag", carriesFilter, "subscription", "*",
			"commitOffset", 0, "suspendTimeoutMillis", 0, "subVersion", 0))
		fields := response.Fields.Reader()
		next := fields.Int64("nextBeginOffset")
		require.NoError(r.t, fields.Err(), "the pull was answered with %v", response.Err())
		if next <= offset {
			return records
		}
		for rest := response.Body; len(rest) > 0; {
			one, after, err := record.Cut(rest)
			require.NoError(r.t, err)
			records, rest = append(records, one), after
		}
		offset = next
	}
}
