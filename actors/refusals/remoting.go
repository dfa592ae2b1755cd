package refusals

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Failed records a Remoting request's failure, unless that is an everyday answer such as "none yet".
func (l *List) Failed(client netip.AddrPort, code int32, err error) {
	if errors.Is(err, context.Canceled) || errors.Is(err, net.ErrClosed) {
		return // the client has left
	}
	switch remoting.StatusOf(err) {
	case remoting.PullNotFound, remoting.PullRetryImmediately, remoting.QueryNotFound, remoting.NoMessage, remoting.PollingTimeout,
		remoting.ConsumerNotOnline:
		return
	case remoting.TopicNotExist:
		if code == remoting.GetRoute {
			return // the name server waits to see whether the topic is being created
		}
	}
	l.Record(client, RequestName(code), err)
}

// RequestName says what a client was doing.
func RequestName(code int32) string {
	switch code {
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage:
		return "send"
	case remoting.SendReplyMessage, remoting.SendReplyMessageV2:
		return "reply"
	case remoting.PullMessage, remoting.LitePullMessage:
		return "pull"
	case remoting.PopMessage:
		return "pop"
	case remoting.AckMessage, remoting.BatchAckMessage:
		return "ack"
	case remoting.ConsumerSendBack:
		return "send back"
	case remoting.EndTransaction:
		return "end transaction"
	case remoting.QueryConsumerOffset:
		return "read offset"
	case remoting.UpdateConsumerOffset:
		return "commit offset"
	case remoting.LockQueues:
		return "lock queues"
	case remoting.Heartbeat:
		return "heartbeat"
	case remoting.GetRoute:
		return "route"
	case remoting.RegisterBroker:
		return "register broker"
	}
	return "code " + strconv.Itoa(int(code))
}
