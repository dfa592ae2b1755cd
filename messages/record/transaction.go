package record

// Properties of a transaction's half message.
const (
	PropertyHalf          = "TRAN_MSG"
	PropertyProducerGroup = "PGROUP"
	PropertyCheckImmunity = "CHECK_IMMUNITY_TIME_IN_SECONDS"
	PropertyRealTopic     = "REAL_TOPIC" // of an abandoned one, and of all that RocketMQ parks
	PropertyRealQueue     = "REAL_QID"
	PropertyCheckTimes    = "TRANSACTION_CHECK_TIMES"
)

// PreparedPosition is where the half message that this one stems from was first stored, or 0.
func (r Record) PreparedPosition() int64 { return r.int64(r.bodyAt() - 12) }
