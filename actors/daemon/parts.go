package daemon

import (
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/expiry"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/grpcfront"
	"github.com/apogee-mq/apogee/actors/lite"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/actors/transaction"
	"github.com/apogee-mq/apogee/netio"
)

// parts is what a feature is added to.
type parts struct {
	*Daemon
	broker   *broker.Broker
	front    *frontend.Frontend
	lites    *lite.Service
	routes   *routes
	carriers []expiry.Carrier
	expiry   *supervise.Ref

	transactions *transaction.Transactions
	retries      *retry.Retries
	timers       *timer.Timers
	pops         *pop.Service
	grpc         *grpcfront.Service
	server       atomic.Pointer[netio.Server] // the broker's, once it listens
}

// addFeatures adds them in the order in which a message's type is decided.
func (p *parts) addFeatures() {
	p.addTransactions()
	p.addTimers()
	p.addPop()
	p.addOrdering()
	p.addRedrives()
	p.addAdmin()
	p.addAccounts()
	p.addGRPC()
}
