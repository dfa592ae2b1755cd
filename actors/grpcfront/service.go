// Package grpcfront turns the calls of RocketMQ 5's gRPC SDKs into a broker's operations.
//
// The node that a client dials checks each call, and keeps what belongs to the connection: the telemetry stream, held
// receives and renewals. Whatever changes a queue is an [operation], which runs on that queue's master, here or elsewhere.
// Each call has a goroutine, and may block.
package grpcfront

import (
	"context"
	"net/netip"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/lite"
	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/actors/transaction"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/netio/client"
)

// Config is the parts that calls are served with.
type Config struct {
	Broker       *broker.Broker
	Guard        *access.Guard
	Pops         *pop.Service
	Lites        *lite.Service
	Timers       *timer.Timers
	Retries      *retry.Retries
	Transactions *transaction.Transactions

	// Nodes reaches name servers and other brokers.
	Nodes *client.Cluster
	// IsMaster tells whether this node takes its group's writes now.
	IsMaster func() bool
	// Relay, unless it is empty, is the address in Nodes that passes requests on to the master of this node's group.
	Relay string
	// Refused is told of each call that fails.
	Refused func(client netip.AddrPort, call string, cause error)
}

// Service is safe for concurrent use.
type Service struct {
	Config
	name    string // the broker group's
	running context.Context
	stop    func()
	workers sync.WaitGroup

	sends, receives, control, replies budget
	expanding                         chan struct{}

	ops     operations
	relayed map[string]relayedOperation
	routes  routes
	health  health
	watches watches
	clients clients
	turn    atomic.Uint32 // spreads sends over masters
}

// Start prepares a service, while the broker starts.
func Start(cfg Config) *Service {
	s := &Service{Config: cfg, name: cfg.Broker.Config().BrokerName, relayed: map[string]relayedOperation{}}
	s.running, s.stop = context.WithCancel(context.Background())
	s.sizeBudgets()
	s.defineOperations()
	s.workers.Go(s.tendClients)
	return s
}

// Stop ends the streams and the held receives, now and from now on.
func (s *Service) Stop() {
	s.stop()
	s.workers.Wait()
}

// Description lists the calls that are served.
func (s *Service) Description() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: mqv2.MessagingService_ServiceDesc.ServiceName,
		Methods: []grpc.MethodDesc{
			unary(s, "QueryRoute", &s.control, s.queryRoute),
			unary(s, "QueryAssignment", &s.control, s.queryAssignment),
			unary(s, "Heartbeat", &s.control, s.heartbeat),
			unary(s, "NotifyClientTermination", &s.control, s.terminate),
			unary(s, "SendMessage", &s.sends, s.send),
			unary(s, "EndTransaction", &s.control, s.endTransaction),
			unary(s, "RecallMessage", &s.control, s.recall),
			unary(s, "AckMessage", &s.control, s.ack),
			unary(s, "ChangeInvisibleDuration", &s.control, s.changeInvisible),
			unary(s, "ForwardMessageToDeadLetterQueue", &s.control, s.deadLetter),
			unary(s, "SyncLiteSubscription", &s.control, s.syncLite),
		},
		Streams: []grpc.StreamDesc{
			{StreamName: "ReceiveMessage", ServerStreams: true, Handler: s.streaming(s.serveReceive)},
			{StreamName: "Telemetry", ServerStreams: true, ClientStreams: true, Handler: s.streaming(s.serveTelemetry)},
		},
	}
}

// operations are what a node may ask of a master.
type operations struct {
	route           operation[*mqv2.QueryRouteRequest, *mqv2.QueryRouteResponse]
	group           operation[*mqv2.Settings, *mqv2.Settings]
	attend          operation[*mqv2.TelemetryCommand, *mqv2.TelemetryCommand]
	leave           operation[*mqv2.NotifyClientTerminationRequest, *mqv2.NotifyClientTerminationResponse]
	send            operation[*mqv2.SendMessageRequest, *mqv2.SendMessageResponse]
	endTransaction  operation[*mqv2.EndTransactionRequest, *mqv2.EndTransactionResponse]
	recall          operation[*mqv2.RecallMessageRequest, *mqv2.RecallMessageResponse]
	take            operation[*mqv2.ReceiveMessageRequest, *mqv2.Taken]
	watch           operation[*mqv2.ReceiveMessageRequest, *mqv2.Watched]
	ack             operation[*mqv2.AckMessageRequest, *mqv2.AckMessageResponse]
	changeInvisible operation[*mqv2.ChangeInvisibleDurationRequest, *mqv2.ChangeInvisibleDurationResponse]
	deadLetter      operation[*mqv2.ForwardMessageToDeadLetterQueueRequest, *mqv2.ForwardMessageToDeadLetterQueueResponse]
	syncLite        operation[*mqv2.SyncLiteSubscriptionRequest, *mqv2.SyncLiteSubscriptionResponse]
}

func (s *Service) defineOperations() {
	s.ops = operations{
		route:           define(s, "route", s.checkRoute, s.routeHere),
		group:           define(s, "group", s.checkSettings, s.groupHere),
		attend:          define(s, "attend", s.checkCommand, s.attendHere),
		leave:           define(s, "leave", checkTermination, s.leaveHere),
		send:            define(s, "send", s.checkSend, s.sendHere),
		endTransaction:  define(s, "endTransaction", checkProducer[*mqv2.EndTransactionRequest], s.endTransactionHere),
		recall:          define(s, "recall", checkProducer[*mqv2.RecallMessageRequest], s.recallHere),
		take:            define(s, "take", s.checkReceive, s.takeHere),
		watch:           define(s, "watch", s.checkReceive, s.watchHere),
		ack:             define(s, "ack", checkAck, s.ackHere),
		changeInvisible: define(s, "changeInvisible", checkChange, s.changeInvisibleHere),
		deadLetter:      define(s, "deadLetter", checkConsumer[*mqv2.ForwardMessageToDeadLetterQueueRequest], s.deadLetterHere),
		syncLite:        define(s, "syncLite", checkSync, s.syncLiteHere),
	}
}
