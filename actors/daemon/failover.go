package daemon

// openFailover returns nil unless a controller chooses this broker's role. It is called once the store's directory
// is locked, and before the store opens or anything listens. Steps that it gives to onClose run after the store has closed.
// d.cfg.ClusterSecret and replication.Authenticate guard a port for peers.
func (d *Daemon) openFailover() (*control, error) { return nil, nil }
