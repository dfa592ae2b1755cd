package daemon

func (p *parts) addOrdering() {}
