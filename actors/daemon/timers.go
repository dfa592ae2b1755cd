package daemon

func (p *parts) addTimers() {}
