package remoting

// Apogee's requests about messages that no consumer sees yet. Each is answered with a list of [HeldMessage].
const (
	ListTimers       = 9120 // those that fire next
	ListTransactions = 9121 // the oldest that are still being checked
)

// MaxHeldListed is the most messages in such a list.
const MaxHeldListed = 50

// HeldMessage is a delayed message, or a transaction's half message.
type HeldMessage struct {
	ID       string `json:"id"` // its UNIQ_KEY
	OffsetID string `json:"offsetId"`
	Topic    string `json:"topic"`
	Time     int64  `json:"time"` // epoch milliseconds: when a timer is due, or a transaction began
	Producer string `json:"producerGroup,omitempty"`
	Checks   int    `json:"checks,omitempty"`
}
