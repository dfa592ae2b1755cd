package daemon

import (
	"sync/atomic"

	"github.com/apogee-mq/apogee/actors/registrar"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// routes tells the name servers nothing until the broker listens. Its first registration then covers every topic.
type routes struct {
	registrar atomic.Pointer[registrar.Registrar]
}

func (r *routes) Announce(topics ...remoting.TopicConfig) {
	if to := r.registrar.Load(); to != nil {
		to.Announce(topics...)
	}
}

// setNameServers reports false until the broker listens.
func (r *routes) setNameServers(addrs []string) bool {
	to := r.registrar.Load()
	if to != nil {
		to.SetNameServers(addrs)
	}
	return to != nil
}

func (r *routes) Withdraw(names ...string) {
	if to := r.registrar.Load(); to != nil {
		to.Withdraw(names...)
	}
}

func (r *routes) Register() {
	if to := r.registrar.Load(); to != nil {
		to.Register()
	}
}
