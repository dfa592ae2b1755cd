//go:build linux

package e2e

import (
	"testing"

	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/cmd/e2e/harness"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

func TestLiteConsumerCarriesOnThroughAFailoverWithoutSubscribingAgain(t *testing.T) {
	nodes := masterFirst(t, newSubnet(t).startThree()...)
	broker := harness.Dial(t, nodes[0].Broker)
	parent := topicWith(t, broker, 1, "+message.type=LITE")
	group, send := liteGroup(t, broker, parent, false), grpctest.Dial(t, []string{nodes[1].GRPC}).Send
	c := grpctest.Dial(t, []string{nodes[2].GRPC}).Consumer(group, parent)
	grpctest.Expect(t, mqv2.Code_OK, c.JoinLite().Answer.Status)
	c.Subscribe("a", "b")
	send(grpctest.Message(parent, "a1", grpctest.InLite("a")))
	held := c.Receive("a1")
	send(grpctest.Message(parent, "a2", grpctest.InLite("a")), grpctest.Message(parent, "b1", grpctest.InLite("b")))

	nodes[0].Kill()
	c.Receive("b1")
	c.Ack(held...)
	send(grpctest.Message(parent, "a3", grpctest.InLite("a")))
	c.Receive("a2", "a3")
}
