package remoting

// Requests of Apogee's own about dead letters and abandoned transactions. Each is answered with a list of [DeadLetters].
const (
	ListDeadLetters    = 9140 // optional fields group, and max for that many of its messages
	RedriveDeadLetters = 9141 // field group; optional rate, max and stop
	ListAbandoned      = 9142 // optional field max
	RedriveAbandoned   = 9143 // optional fields rate, max and stop
)

// DefaultRedriveRate is in messages a second.
const DefaultRedriveRate = 100

// DeadLetters is what one broker has set aside for a group, or its abandoned transactions.
type DeadLetters struct {
	Group    string       `json:"group"`   // empty for transactions
	Waiting  int64        `json:"waiting"` // not redriven yet
	Redrive  Redrive      `json:"redrive"`
	Messages []DeadLetter `json:"messages,omitempty"` // the oldest that wait
}

// Redrive is the progress of the last redrive, which runs while any are left.
type Redrive struct {
	Sent    int64  `json:"sent"`
	Left    int64  `json:"left"`
	Rate    int64  `json:"rate"`
	Problem string `json:"problem,omitempty"` // why it is held up
}

// DeadLetter is a message that was set aside.
type DeadLetter struct {
	ID        string `json:"id"` // its offset id
	UniqueKey string `json:"uniqueKey"`
	Topic     string `json:"topic"`                   // that it was sent to
	Producer  string `json:"producerGroup,omitempty"` // of a transaction
	Tag       string `json:"tag,omitempty"`
	Keys      string `json:"keys,omitempty"`
	Attempts  int64  `json:"attempts"` // deliveries, or a transaction's checks
	SetAside  int64  `json:"setAside"` // epoch milliseconds
	BodySize  int    `json:"bodySize"`
}
