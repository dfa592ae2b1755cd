package remoting

// Requests about one process, which only Apogee serves. Its broker and its name server both answer them.
const (
	GetAlerts   = 9100 // the firing [Alert]s, oldest first
	GetRefusals = 9101 // recent [Refusal]s, newest first
	GetSamples  = 9102 // recent [Sample]s, oldest first; field since, optional, keeps those after that time
)

// Alert is a trouble that lasts. Its name and subject identify it.
type Alert struct {
	Name    string `json:"name"`
	Subject string `json:"subject"` // the group, replica, actor or store
	Message string `json:"message"`
	Since   int64  `json:"since"` // epoch milliseconds
}

// Refusal is the requests of one host that were refused for one cause.
type Refusal struct {
	Client  string `json:"client"`  // ip:port of the last
	Request string `json:"request"` // such as "send"
	Status  int32  `json:"status"`
	Cause   string `json:"cause"`
	Count   int64  `json:"count"`
	First   int64  `json:"first"` // epoch milliseconds
	Last    int64  `json:"last"`
}

// Sample is a broker's work since the sample before.
type Sample struct {
	At             int64   `json:"at"` // epoch milliseconds
	InPerSec       float64 `json:"inPerSec"`
	OutPerSec      float64 `json:"outPerSec"`
	InBytesPerSec  float64 `json:"inBytesPerSec"`
	OutBytesPerSec float64 `json:"outBytesPerSec"`
	// How long sends took to be stored as safely as promised, or 0 if there were none.
	LatencyP50Ms float64 `json:"latencyP50Ms"`
	LatencyP99Ms float64 `json:"latencyP99Ms"`
	Lag          int64   `json:"lag"`      // messages, over all groups
	LagAgeMs     int64   `json:"lagAgeMs"` // of the oldest of them
}
