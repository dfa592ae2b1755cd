package remoting

// Requests about automatic failover, which only Apogee serves. Each goes to a broker.
const (
	GetClusterStatus = 9010
	TransferMaster   = 9011 // to the master; field to, optional
	RemoveNode       = 9012 // field node
)

// ClusterStatus answers [GetClusterStatus]. Without a leader it is what one member last knew.
type ClusterStatus struct {
	Leader  string        `json:"leader"`
	Peers   []string      `json:"peers"`
	Problem string        `json:"problem,omitempty"`
	Groups  []GroupStatus `json:"groups"`
}

// GroupStatus is one set of replicas, which clients know as one broker.
type GroupStatus struct {
	Name      string          `json:"name"`
	Master    string          `json:"master"`
	Epoch     uint32          `json:"epoch"`
	InSync    []string        `json:"inSync"`
	MinInSync int             `json:"minInSync"`
	Writable  bool            `json:"writable"`
	Problem   string          `json:"problem,omitempty"`
	Replicas  []ReplicaStatus `json:"replicas"`
}

// RoleDown is the role of a replica that does not report.
const RoleDown = "down"

// ReplicaStatus is one node of a group.
type ReplicaStatus struct {
	Node       string `json:"node"` // its broker's address
	NameServer string `json:"nameServer,omitempty"`
	Role       string `json:"role"`
	InSync     bool   `json:"inSync"`
	End        int64  `json:"end"` // of its log, in bytes
	Lag        int64  `json:"lag"` // bytes behind the master
	Problem    string `json:"problem,omitempty"`
}
