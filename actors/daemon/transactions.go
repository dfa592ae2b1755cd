package daemon

import (
	"github.com/apogee-mq/apogee/actors/reply"
	"github.com/apogee-mq/apogee/actors/transaction"
)

// addTransactions adds the two features in which the broker calls a producer back.
func (p *parts) addTransactions() {
	t := transaction.Start(p.broker)
	p.onClose(always(t.Stop))
	p.carriers = append(p.carriers, t.Carry)
	t.Serve(p.front)
	p.transactions = t

	reply.Start(p.broker).Serve(p.front)
}
