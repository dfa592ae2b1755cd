package grpcfront

import (
	"context"
	"errors"
	"strings"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// ok is shared by all responses, and never changed.
var ok = &mqv2.Status{Code: mqv2.Code_OK, Message: "OK"}

// refuse makes an error with a code of the gRPC protocol. Those lie above all of Remoting's statuses.
func refuse(code mqv2.Code, format string, args ...any) error {
	return remoting.Errorf(int32(code), format, args...)
}

// recode keeps an error's text, if there is one, under another code.
func recode(code mqv2.Code, err error) error {
	if err == nil {
		return nil
	}
	return refuse(code, "%v", err)
}

func codeOf(err error) mqv2.Code {
	status := remoting.StatusOf(err)
	if status >= int32(mqv2.Code_OK) {
		return mqv2.Code(status)
	}
	switch status {
	case remoting.Success:
		return mqv2.Code_OK
	case remoting.MessageIllegal, remoting.InvalidParameter, remoting.IllegalOperation:
		return mqv2.Code_BAD_REQUEST
	case remoting.NoPermission:
		return mqv2.Code_FORBIDDEN
	case remoting.TopicNotExist:
		return mqv2.Code_TOPIC_NOT_FOUND
	case remoting.SubscriptionGroupNotExist:
		return mqv2.Code_CONSUMER_GROUP_NOT_FOUND
	case remoting.SubscriptionParseFailed:
		return mqv2.Code_ILLEGAL_FILTER_EXPRESSION
	case remoting.TooManyLiteTopics:
		return mqv2.Code_LITE_TOPIC_QUOTA_EXCEEDED
	case remoting.TooManyLiteSubscriptions:
		return mqv2.Code_LITE_SUBSCRIPTION_QUOTA_EXCEEDED
	case remoting.PollingFull:
		return mqv2.Code_TOO_MANY_REQUESTS
	case remoting.FlushDiskTimeout:
		return mqv2.Code_MASTER_PERSISTENCE_TIMEOUT
	case remoting.FlushSlaveTimeout:
		return mqv2.Code_SLAVE_PERSISTENCE_TIMEOUT
	case remoting.SlaveNotAvailable:
		return mqv2.Code_HA_NOT_AVAILABLE
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return mqv2.Code_PROXY_TIMEOUT
	}
	return mqv2.Code_INTERNAL_SERVER_ERROR
}

// isPassing tells a fault of a server, which may be over soon, from one of the request.
func isPassing(err error) bool { return codeOf(err) >= mqv2.Code_INTERNAL_ERROR }

func statusOf(err error) *mqv2.Status {
	if err == nil {
		return ok
	}
	return &mqv2.Status{Code: codeOf(err), Message: text(err.Error())}
}

// text can be sent: protobuf refuses a whole message for one string that is not UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// overall is the status of a response with several entries.
func overall[E interface{ GetStatus() *mqv2.Status }](entries []E) *mqv2.Status {
	for _, e := range entries[1:] {
		if e.GetStatus().GetCode() != entries[0].GetStatus().GetCode() {
			return &mqv2.Status{Code: mqv2.Code_MULTIPLE_RESULTS, Message: "see each entry's status"}
		}
	}
	return entries[0].GetStatus()
}
