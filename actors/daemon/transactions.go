package daemon

func (p *parts) addTransactions() {}
