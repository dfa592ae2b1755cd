package remoting

// ActorStatus is one node of the supervision tree, as [ListActors] reports it. Parents come first.
type ActorStatus struct {
	Name        string `json:"name"`
	Parent      string `json:"parent,omitempty"`
	Supervisor  bool   `json:"supervisor,omitempty"` // has children and no mailbox, so it cannot be crashed
	State       string `json:"state"`
	Mailbox     int    `json:"mailbox"`
	Restarts    int    `json:"restarts"`
	LastFailure string `json:"lastFailure,omitempty"`
	FailedAt    int64  `json:"failedAt,omitempty"` // epoch milliseconds
}
