package grpcfront

import (
	"strings"
	"time"
	"unicode"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

// Limits on a message, which are RocketMQ's.
const (
	MaxUserProperties   = 128
	MaxUserPropertySize = 16 << 10 // names and values, the tag and the keys together
	MaxMessageGroupSize = 63
	MaxFirstCheckDelay  = time.Hour
)

func hasControl(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }

// isGarbled is false of an empty text, which means none.
func isGarbled(s string) bool { return s != "" && (hasControl(s) || strings.TrimSpace(s) == "") }

func checkMessage(m *mqv2.Message, cfg *settings.Config) error {
	system := m.SystemProperties
	switch {
	case len(m.Body) == 0:
		return refuse(mqv2.Code_MESSAGE_BODY_EMPTY, "message body cannot be empty")
	case len(m.Body) > cfg.MaxMessageSize:
		return refuse(mqv2.Code_MESSAGE_BODY_TOO_LARGE, "the body has %d bytes, over the limit of %d (maxMessageSize)", len(m.Body), cfg.MaxMessageSize)
	case system.GetMessageId() == "" || isGarbled(system.MessageId):
		return refuse(mqv2.Code_ILLEGAL_MESSAGE_ID, "a message id cannot be blank or hold a control character")
	case isGarbled(system.GetTag()) || strings.Contains(system.GetTag(), "|"):
		return refuse(mqv2.Code_ILLEGAL_MESSAGE_TAG, "a tag cannot be blank, or hold | or a control character")
	case isGarbled(system.GetMessageGroup()) || len(system.GetMessageGroup()) > MaxMessageGroupSize:
		return refuse(mqv2.Code_ILLEGAL_MESSAGE_GROUP, "a message group has at most %d bytes, and cannot be blank or hold a control character", MaxMessageGroupSize)
	case hasControl(system.BornHost) || hasControl(system.GetTraceContext()):
		return refuse(mqv2.Code_BAD_REQUEST, "the born host and the trace context cannot hold a control character")
	case system.GetOrphanedTransactionRecoveryDuration().AsDuration() > MaxFirstCheckDelay:
		return refuse(mqv2.Code_BAD_REQUEST, "a transaction's first check is at most %s away", MaxFirstCheckDelay)
	}
	if system.LiteTopic != nil {
		if err := checkLiteName(*system.LiteTopic); err != nil {
			return err
		}
	}
	if system.DeliveryTimestamp != nil {
		longest, key := cfg.TimerMaxDelay, "timerMaxDelaySec"
		if cfg.GRPCMaxDelay > 0 && cfg.GRPCMaxDelay < longest {
			longest, key = cfg.GRPCMaxDelay, "maxDelayTimeMills"
		}
		if time.Until(system.DeliveryTimestamp.AsTime()) > longest {
			return refuse(mqv2.Code_ILLEGAL_DELIVERY_TIME, "the max delay time of message is too large: the limit is %s (%s)", longest, key)
		}
	}
	return checkProperties(m)
}

func checkProperties(m *mqv2.Message) error {
	if len(m.UserProperties) > MaxUserProperties {
		return refuse(mqv2.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the message has %d properties, over the limit of %d", len(m.UserProperties), MaxUserProperties)
	}
	size := len(m.SystemProperties.GetTag())
	for name, value := range m.UserProperties {
		if isSystemProperty(name) {
			return refuse(mqv2.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "property %s is used by the system", name)
		}
		if hasControl(name) || hasControl(value) {
			return refuse(mqv2.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "property %.100q holds a control character", name)
		}
		size += len(name) + len(value)
	}
	for _, key := range m.SystemProperties.Keys {
		if isGarbled(key) {
			return refuse(mqv2.Code_ILLEGAL_MESSAGE_KEY, "a key cannot be blank or hold a control character")
		}
		size += len(key)
	}
	if size > MaxUserPropertySize {
		return refuse(mqv2.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the properties, tag and keys take %d bytes, over the limit of %d", size, MaxUserPropertySize)
	}
	return nil
}

// typeOf goes by what a message asks for, in the order in which the broker's rules do.
func typeOf(system *mqv2.SystemProperties) mqv2.MessageType {
	switch {
	case system.MessageType == mqv2.MessageType_TRANSACTION:
		return mqv2.MessageType_TRANSACTION
	case system.DeliveryTimestamp != nil:
		return mqv2.MessageType_DELAY
	case system.GetMessageGroup() != "":
		return mqv2.MessageType_FIFO
	case system.Priority != nil:
		return mqv2.MessageType_PRIORITY
	case system.LiteTopic != nil:
		return mqv2.MessageType_LITE
	}
	return mqv2.MessageType_NORMAL
}
