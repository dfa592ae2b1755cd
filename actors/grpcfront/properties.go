package grpcfront

import (
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// Properties that stand for fields of a gRPC message.
const (
	propertyMessageGroup = record.PropertyShardingKey
	propertyBornHost     = "__BORNHOST"
	propertyTraceContext = "TRACE_CONTEXT"
	propertyLiteTopic    = remoting.PropertyLiteTopic
	propertyRetryTopic   = "RETRY_TOPIC"
)

// isSystemProperty tells the names that a gRPC producer may not use, and that a consumer does not see among the user's.
func isSystemProperty(name string) bool {
	switch name {
	case "TAGS", "KEYS", "UNIQ_KEY", "WAIT", "CLUSTER", "MSG_REGION", "TRACE_ON", "INSTANCE_ID", "BUYER_ID", "MQ2_FLAG", "TRANSFER_FLAG",
		"CORRECTION_FLAG", "DUP_INFO", "EXTEND_UNIQ_INFO", "__CRC32#", "BORN_TIMESTAMP", propertyBornHost,
		"MIN_OFFSET", "MAX_OFFSET", "CONSUME_START_TIME", "POP_CK", "POP_CK_OFFSET", "1ST_POP_TIME", "ORIGIN_GROUP",
		propertyRetryTopic, "REAL_TOPIC", "REAL_QID", "ORIGIN_MESSAGE_ID", "RECONSUME_TIME", "MAX_RECONSUME_TIMES", "DLQ_ORIGIN_TOPIC", "DLQ_ORIGIN_MESSAGE_ID",
		"TRAN_MSG", "PGROUP", "TRAN_PREPARED_QUEUE_OFFSET",
		"DELAY", "TIMER_DELAY_LEVEL", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "TIMER_DEL_UNIQKEY",
		"TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "TIMER_OUT_MS", "TIMER_ROLL_TIMES",
		"CORRELATION_ID", "REPLY_TO_CLIENT", "TTL", "MSG_TYPE", "PUSH_REPLY_TIME", "ARRIVE_TIME",
		"INNER_MULTI_DISPATCH", "INNER_MULTI_QUEUE_OFFSET", propertyLiteTopic, "_SYS_MSG_PRIORITY_", propertyMessageGroup:
		return true
	}
	return false
}
