package daemon

func (p *parts) addAdmin() {}
