// Package registry is the name server: the actor that keeps the routes, and the requests that reach it.
//
// Each request is decoded and answered on a goroutine of its own, and takes only a short turn in the actor.
package registry

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/refusals"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/kv"
	"github.com/apogee-mq/apogee/cluster/routes"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// Registry is a name server's [netio.Handler].
type Registry struct {
	keeper   *supervise.Ref
	kv       *kv.Store
	handlers map[int32]handler
	cutOff   atomic.Bool
	refusals *refusals.List // may be nil
	misses   misses

	configured settings.Config
	config     atomic.Pointer[settings.Config] // in force
	changing   sync.Mutex
}

type handler func(conn *netio.Conn, request *remoting.Frame) (remoting.Command, error)

// Start loads the KV config and spawns the actor.
func Start(tree *supervise.Tree, cfg settings.Config, log zerolog.Logger) (*Registry, error) {
	store, err := kv.Open(cfg.KVConfigPath)
	if err != nil {
		return nil, err
	}
	r, table := &Registry{kv: store, configured: cfg}, &routes.Table{StandIns: len(cfg.Peers) > 0, OwnGroup: cfg.BrokerName}
	r.overrides().Report(cfg, settings.Namesrv, log)
	r.applyOverrides()
	var ownBroker string
	if cfg.BrokerIP1.IsValid() { // which it is only in a process that has a broker
		ownBroker = cfg.BrokerName
	}
	r.keeper = tree.Spawn("registry", func(self *supervise.Ref) actor.Actor {
		return &keeper{self: self, table: table, log: log, ownBroker: ownBroker}
	})
	r.handlers = map[int32]handler{
		remoting.GetRoute:                   r.route,
		remoting.GetClusterInfo:             rationed(r.clusterInfo),
		remoting.GetAllTopics:               rationed(r.allTopics),
		remoting.GetTopicsByCluster:         rationed(r.clusterTopics),
		remoting.GetSystemTopicsFromNamesrv: rationed(r.systemTopics),
		remoting.GetBrokerMemberGroup:       r.memberGroup,

		remoting.RegisterBroker:       rationed(r.registerBroker),
		remoting.UnregisterBroker:     r.unregisterBroker,
		remoting.QueryDataVersion:     r.queryDataVersion,
		remoting.BrokerHeartbeat:      r.heartbeat,
		remoting.RegisterTopic:        r.registerTopic,
		remoting.DeleteTopicInNamesrv: r.deleteTopic,
		remoting.WipeWritePerm:        r.setWritable(false, "wipeTopicCount"),
		remoting.AddWritePerm:         r.setWritable(true, "addTopicCount"),

		remoting.PutKVConfig:    r.putKV,
		remoting.GetKVConfig:    r.getKV,
		remoting.DeleteKVConfig: r.deleteKV,
		remoting.GetKVList:      rationed(r.listKV),

		remoting.GetNamesrvConfig:    r.getConfig,
		remoting.UpdateNamesrvConfig: r.updateConfig,
	}
	return r, nil
}

// Close stops the actor. Later requests for routes are answered 14.
func (r *Registry) Close() {
	r.keeper.Stop()
	r.misses.take()
}

// SetCutOff says whether this node has lost its cluster, whose master may have changed since. Clients still get
// routes, but are then hung up on, since the Java client keeps to one name server for as long as that is connected.
func (r *Registry) SetCutOff(cutOff bool) { r.cutOff.Store(cutOff) }

// Open implements [netio.Handler].
func (r *Registry) Open(conn *netio.Conn) netio.Session { return &session{registry: r, conn: conn} }

type session struct {
	registry *Registry
	conn     *netio.Conn
	isBroker bool
	leaving  bool
}

func (s *session) Serve(call netio.Call, request *remoting.Frame) {
	serve := s.registry.handlers[request.Code]
	if serve == nil {
		call.Fail(remoting.Errorf(remoting.RequestCodeNotSupported, "a name server does not serve request code %d", request.Code))
		return
	}
	s.isBroker = s.isBroker || request.Code == remoting.RegisterBroker
	if request.Code == remoting.GetRoute && s.registry.cutOff.Load() && !s.isBroker && !s.leaving {
		s.leaving = true
		time.AfterFunc(time.Second, s.conn.Close) // by when it has asked for all of its topics
	}
	netio.Go(call, request, func(request *remoting.Frame) (remoting.Command, error) { return serve(s.conn, request) })
}

func (*session) EndRead() {}

func (s *session) Close() {
	if s.isBroker {
		s.registry.keeper.Send(disconnected(s.conn.ID()))
	}
}

var errDisconnected = remoting.Errorf(remoting.ServiceNotAvailable, "the connection has closed")

// rationed serves two requests at a time, for a handler that takes far more memory than its request did.
func rationed(serve handler) handler {
	turns := make(chan struct{}, 2)
	return func(conn *netio.Conn, request *remoting.Frame) (remoting.Command, error) {
		turns <- struct{}{}
		defer func() { <-turns }()
		if conn.Closed() {
			return remoting.Command{}, errDisconnected
		}
		return serve(conn, request)
	}
}

// do takes a turn in the actor, unless a field that has been read was bad.
func (r *Registry) do(fields *remoting.FieldReader, turn func(*keeper) error) error {
	if err := fields.Err(); err != nil {
		return err
	}
	return supervise.Do(r.keeper, turn)
}

// look reads from the table in the actor's turn.
func look[T any](r *Registry, read func(*routes.Table) T) (result T, err error) {
	err = supervise.Do(r.keeper, func(k *keeper) error {
		result = read(k.table)
		return nil
	})
	return result, err
}
