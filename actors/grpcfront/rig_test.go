package grpcfront_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	ok       = mqv2.Code_OK
	commit   = mqv2.TransactionResolution_COMMIT
	rollback = mqv2.TransactionResolution_ROLLBACK
)

var (
	request = daemontest.Request
	message = grpctest.Message
	named   = grpctest.Named
	expect  = grpctest.Expect
)

// rig is a daemon, and a client of it.
type rig struct {
	*daemontest.Rig
	*grpctest.Client
	t *testing.T
}

func start(t *testing.T, changes ...func(*settings.Config)) rig {
	t.Parallel()
	return another(t, changes...)
}

func another(t *testing.T, changes ...func(*settings.Config)) rig {
	r := rig{t: t, Rig: daemontest.Start(t, 1, append([]func(*settings.Config){func(c *settings.Config) {
		c.GRPCMinInvisible, c.TransactionTimeout, c.TransactionCheckInterval = time.Millisecond, 50*time.Millisecond, time.Minute
	}}, changes...)...)}
	r.Client = r.dial()
	return r
}

func (r rig) dial(options ...grpc.DialOption) *grpctest.Client {
	return grpctest.Dial(r.t, []string{r.Daemon.GRPCAddr().String()}, options...)
}

// consumer is of group g on topic t, which it makes with one queue.
func (r rig) consumer() *grpctest.Consumer {
	r.NewTopic("t", 1)
	return r.Consumer("g", "t")
}

func (r rig) typedTopic(name, messageType string, queues int) {
	r.Do(request(remoting.UpdateTopic, "topic", name, "readQueueNums", queues, "writeQueueNums", queues, "perm", 6, "attributes", "+message.type="+messageType))
}

func (r rig) group(name, more string) {
	r.Do(remoting.Command{Code: remoting.UpdateGroup, Body: fmt.Appendf(nil, `{"groupName":%q,%s}`, name, more)})
}

// members lists a group as mqadmin consumerConnection or producerConnection does.
func (r rig) members(code int32, group string) []remoting.Connection {
	var body struct{ ConnectionSet []remoting.Connection }
	if response := r.Ask(request(code, "consumerGroup", group, "producerGroup", group)); response.Err() == nil {
		require.NoError(r.t, remoting.DecodeBody(response.Body, &body))
	}
	return body.ConnectionSet
}

func (r rig) awaitHeld(n int) {
	r.Await("a held receive", func() bool {
		return string(r.Ask(request(remoting.PollingInfo, "consumerGroup", "g", "topic", "t", "queueId", -1)).Fields.Get("pollingNum")) == fmt.Sprint(n)
	})
}

// later runs a receive beside the test.
func later(c *grpctest.Consumer) func() ([]string, *mqv2.Status) {
	var messages []*mqv2.Message
	var status *mqv2.Status
	done := make(chan struct{})
	go func() {
		defer close(done)
		messages, status, _ = c.TryReceive(2 * grpctest.Patience)
	}()
	return func() ([]string, *mqv2.Status) {
		<-done
		return grpctest.Bodies(messages), status
	}
}

func attempt(m *mqv2.Message) int { return int(m.SystemProperties.GetDeliveryAttempt()) }
