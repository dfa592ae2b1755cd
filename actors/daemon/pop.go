package daemon

func (p *parts) addPop() {}
