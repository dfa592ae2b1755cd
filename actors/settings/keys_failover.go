package settings

// Failover is how a cluster chooses its masters.
type Failover struct{}

func failoverKeys() Section { return Section{} }
