package lite

import (
	"github.com/cespare/xxhash/v2"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Home is the broker that takes a lite topic's gRPC sends, or empty if none of the route's is writable. Every node
// finds the same one, and a broker that comes or goes moves only its own share.
func Home(route remoting.TopicRoute, name string) (brokerName string) {
	var best uint64
	for _, queues := range route.Queues {
		if score := xxhash.Sum64String(queues.BrokerName + "\x00" + name); score >= best && queues.Perm&remoting.PermWrite != 0 && queues.WriteQueues > 0 {
			best, brokerName = score, queues.BrokerName
		}
	}
	return brokerName
}
