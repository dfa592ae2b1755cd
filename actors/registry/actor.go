package registry

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/routes"
)

// keeper is the registry actor, the only user of the route table. The server's control budget bounds its
// mailbox. The table outlives it, so a restart loses the request in hand and no route.
type keeper struct {
	self  *supervise.Ref
	table *routes.Table
	log   zerolog.Logger

	ownBroker string // the one in this process, until it has registered
}

// disconnected names a closed connection that may have carried a registration.
type disconnected uint64

func (k *keeper) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started, supervise.Wake:
		k.expire()
	case disconnected:
		k.logLeavers(k.table.Disconnect(uint64(m)), "its connection closed")
	}
}

func (k *keeper) expire() {
	gone, next := k.table.Expire(time.Now())
	k.logLeavers(gone, "its heartbeats stopped")
	if !next.IsZero() {
		k.self.WakeBy(next)
	}
}

// logJoiner is quiet about the daemon's own broker, which the daemon announces itself.
func (k *keeper) logJoiner(b routes.Broker) {
	level := zerolog.InfoLevel
	if b.Name == k.ownBroker {
		level, k.ownBroker = zerolog.DebugLevel, ""
	}
	k.logBroker(level, b).Msg("a broker registered")
}

func (k *keeper) logLeavers(brokers []routes.Broker, cause string) {
	for _, b := range brokers {
		k.logBroker(zerolog.InfoLevel, b).Str("cause", cause).Msg("a broker left")
	}
}

func (k *keeper) logBroker(level zerolog.Level, b routes.Broker) *zerolog.Event {
	return k.log.WithLevel(level).Str("cluster", b.Cluster).Str("brokerName", b.Name).Int64("id", b.ID).Str("addr", b.Addr)
}
