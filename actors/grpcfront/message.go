package grpcfront

import (
	"crypto/md5"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogee-mq/apogee/actors/priority"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/messages/compression"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxExpansion is how many times maxMessageSize a compressed body may take once it is expanded.
const MaxExpansion = 4

// messageOf is a stored message as SDKs see it. It shares the body.
func (s *Service) messageOf(stored record.Record, topic *mqv2.Resource) *mqv2.Message {
	m := stored.Message()
	system := &mqv2.SystemProperties{
		BodyEncoding: mqv2.Encoding_IDENTITY, BornTimestamp: timestampOf(m.BornTime), StoreTimestamp: timestampOf(stored.StoreTime()),
		StoreHost: m.StoreHost.String(), QueueId: m.QueueID, QueueOffset: new(stored.QueueOffset()), DeliveryAttempt: new(m.ReconsumeTimes + 1),
	}
	message := &mqv2.Message{Topic: topic, SystemProperties: system, Body: m.Body}
	if m.SysFlag&record.FlagCompressed != 0 {
		// The SDKs do not agree on which codecs they read. What cannot be expanded here is left to them.
		if plain, err := compression.Expand(m.Body, MaxExpansion*s.Broker.Config().MaxMessageSize); err == nil {
			message.Body = plain
		} else {
			system.BodyEncoding = mqv2.Encoding_GZIP
		}
	}
	// A CRC32 would be cheaper, but the SDKs differ on its leading zeros.
	system.BodyDigest = &mqv2.Digest{Type: mqv2.DigestType_MD5, Checksum: upperHex(md5.Sum(message.Body))}
	readProperties(message, m.Properties, stored.StoreTime())
	if state.IsLiteQueue(m.QueueID) {
		system.QueueId = 0
	}
	if system.MessageId == "" {
		system.MessageId = string(record.AppendID(nil, m.StoreHost, stored.Position()))
	}
	if system.BornHost == "" {
		system.BornHost = m.BornHost.Addr().String()
	}
	if system.DeadLetterQueue != nil {
		system.DeadLetterQueue.MessageId = system.MessageId
	}
	system.MessageType = typeOf(system)
	return message
}

func readProperties(message *mqv2.Message, properties record.Properties, storeTime int64) {
	system := message.SystemProperties
	for name, raw := range properties.All() {
		value := func() string { return text(string(raw)) }
		switch string(name) {
		case record.PropertyUniqKey:
			system.MessageId = value()
		case record.PropertyTags:
			system.Tag = new(value())
		case record.PropertyKeys:
			system.Keys = strings.FieldsFunc(value(), func(r rune) bool { return r == ' ' })
		case propertyBornHost:
			system.BornHost = value()
		case propertyMessageGroup:
			system.MessageGroup = new(value())
		case propertyTraceContext:
			system.TraceContext = new(value())
		case propertyLiteTopic:
			system.LiteTopic = new(value())
		case priority.Property:
			if level, err := strconv.ParseInt(string(raw), 10, 32); err == nil {
				system.Priority = new(int32(level))
			}
		case record.PropertyHalf:
			if strings.EqualFold(string(raw), "true") {
				system.MessageType = mqv2.MessageType_TRANSACTION
			}
		case timer.PropertyDeliverAt:
			if due, isNumber := remoting.ParseInt(raw); isNumber {
				system.DeliveryTimestamp = timestampOf(due)
			}
		case timer.PropertyLevel, timer.PropertyDelaySeconds, timer.PropertyDelayMillis:
			if delay, _ := remoting.ParseInt(raw); delay > 0 {
				system.DeliveryTimestamp = timestampOf(storeTime) // it was stored in its queue when it was due
			}
		case propertyRetryTopic:
			if strings.HasPrefix(message.Topic.Name, remoting.DLQPrefix) {
				system.DeadLetterQueue = &mqv2.DeadLetterQueue{Topic: value()}
			}
		default:
			if isSystemProperty(string(name)) {
				continue
			}
			if message.UserProperties == nil {
				message.UserProperties = map[string]string{}
			}
			message.UserProperties[text(string(name))] = value()
		}
	}
}

// timestampOf stays within the years that SDKs can read, whatever a producer has claimed.
func timestampOf(millis int64) *timestamppb.Timestamp {
	const endOf9999 = 253402300799999
	return timestamppb.New(time.UnixMilli(min(max(millis, 0), endOf9999)))
}

func upperHex(sum [md5.Size]byte) string {
	const digits = "0123456789ABCDEF"
	var b [2 * md5.Size]byte
	for i, c := range sum {
		b[2*i], b[2*i+1] = digits[c>>4], digits[c&15]
	}
	return string(b[:])
}
