package grpcfront

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/actors/members"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	// reconnectGrace is how long a client keeps its messages after its stream has ended. SDKs reopen it after a second.
	reconnectGrace = 3 * time.Second
	// goodbyeGrace is how long a client that has said goodbye may leave its stream open.
	goodbyeGrace = 30 * time.Second
	// silenceLimit ends a client that has no stream. SDKs send a heartbeat every ten seconds.
	silenceLimit = 30 * time.Second
	// maxPendingCommands is above the transaction checks that may be open for one topic.
	maxPendingCommands = 256
	tendEvery          = 200 * time.Millisecond
)

// clientKey has the user, so that nobody takes over another's client by naming its id.
type clientKey struct {
	user, id string
	relayed  bool
}

func keyOf(c *call) clientKey { return clientKey{c.userName(), c.header(headerClientID), c.relayed} }

// session is what a node knows of one client. It is the client's [messages.Peer] too.
type session struct {
	service   *Service
	key       clientKey
	id        uint64
	alive     context.Context
	end       func()
	commands  chan command
	questions wait.Answers[string, *mqv2.TelemetryCommand] // by nonce

	mu        sync.Mutex
	caller    *call          // who it last proved to be
	settings  *mqv2.Settings // as it stated them; never changed in place
	published []string       // topics with transactions that its settings lack
	streams   int
	expiresAt time.Time // unless a stream is open
	leases    map[string]*lease
	renewing  bool
	links     map[string]string // for each other master that is attended, a topic that it has
}

type clients struct {
	lastID atomic.Uint64
	mu     sync.RWMutex
	byKey  map[clientKey]*session
}

func (t *clients) find(key clientKey) *session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byKey[key]
}

// clientOf returns the caller's session, which it begins if need be, and keeps it alive.
func (s *Service) clientOf(c *call) (*session, error) {
	const aboveConnections = 1 << 63 // Remoting's peers count from 1
	key, t := keyOf(c), &s.clients
	if key.id == "" || len(key.id) > frontend.MaxClientID {
		return nil, refuse(mqv2.Code_CLIENT_ID_REQUIRED, "%s has 1 to %d bytes, not %d", headerClientID, frontend.MaxClientID, len(key.id))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	cl := t.byKey[key]
	if cl == nil {
		if limit := s.Broker.Config().MaxConnections; len(t.byKey) >= limit {
			return nil, refuse(mqv2.Code_TOO_MANY_REQUESTS, "the limit of %d gRPC clients is reached (maxConnections)", limit)
		}
		cl = &session{
			service: s, key: key, id: aboveConnections | t.lastID.Add(1), commands: make(chan command, maxPendingCommands),
			leases: map[string]*lease{}, links: map[string]string{},
		}
		if cl.alive, cl.end = context.WithCancel(s.running); t.byKey == nil {
			t.byKey = map[clientKey]*session{}
		}
		t.byKey[key] = cl
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.caller == nil || cl.caller.user != c.user || cl.caller.from != c.from {
		cl.caller = c.under(cl.alive)
	}
	cl.expiresAt = time.Now().Add(silenceLimit)
	return cl, nil
}

// tendClients renews what clients hold, and ends those that are gone.
func (s *Service) tendClients() {
	ticker := time.NewTicker(tendEvery)
	defer ticker.Stop()
	for ticks := 0; ; ticks++ {
		select {
		case <-s.running.Done():
			return
		case now := <-ticker.C:
			s.clients.mu.RLock()
			all := slices.Collect(maps.Values(s.clients.byKey))
			s.clients.mu.RUnlock()
			for _, cl := range all {
				if cl.expired(now) {
					go s.dismiss(cl, false)
				} else {
					s.renewDue(cl, now)
				}
			}
			if ticks%int(time.Minute/tendEvery) == 0 {
				s.routes.forgetUnused(now)
			}
		}
	}
}

func (cl *session) listens() bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.streams > 0
}

func (cl *session) expired(now time.Time) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.streams == 0 && now.After(cl.expiresAt)
}

// dismiss takes a client out of its groups, here and elsewhere, and releases its messages.
// One that said goodbye has failed on none of them, so they keep their attempt.
func (s *Service) dismiss(cl *session, saidGoodbye bool) {
	s.clients.mu.Lock()
	if s.clients.byKey[cl.key] == cl {
		delete(s.clients.byKey, cl.key)
	}
	s.clients.mu.Unlock()
	cl.end()
	s.Broker.Members.Disconnect(cl)
	cl.mu.Lock()
	leases, caller := slices.Collect(maps.Values(cl.leases)), cl.caller
	clear(cl.leases)
	cl.mu.Unlock()
	s.release(caller, leases, saidGoodbye)
}

func (s *Service) heartbeat(c *call, r *mqv2.HeartbeatRequest) (*mqv2.HeartbeatResponse, error) {
	cl, err := s.clientOf(c)
	if err != nil {
		return nil, err
	}
	settings := cl.stated()
	if settings == nil { // it has just come over from another node
		if settings = (&mqv2.Settings{ClientType: &r.ClientType}); r.ClientType != mqv2.ClientType_PRODUCER {
			settings.PubSub = &mqv2.Settings_Subscription{Subscription: &mqv2.Subscription{Group: r.Group}}
		}
	}
	if err := s.checkSettings(c, settings); err != nil {
		return nil, err
	}
	return &mqv2.HeartbeatResponse{Status: ok}, s.join(cl, settings)
}

func checkTermination(c *call, r *mqv2.NotifyClientTerminationRequest) error {
	if r.Group.GetName() == "" {
		return nil
	}
	return c.mayJoin(r.Group.Name)
}

func (s *Service) terminate(c *call, r *mqv2.NotifyClientTerminationRequest) (*mqv2.NotifyClientTerminationResponse, error) {
	if err := checkTermination(c, r); err != nil {
		return nil, err
	}
	s.leaveLiteTopics(c)
	return s.leaveHere(c, r)
}

func (s *Service) leaveHere(c *call, _ *mqv2.NotifyClientTerminationRequest) (*mqv2.NotifyClientTerminationResponse, error) {
	if cl := s.clients.find(keyOf(c)); cl != nil {
		s.dismiss(cl, true)
	}
	return &mqv2.NotifyClientTerminationResponse{Status: ok}, nil
}

// stated is nil until the client has sent its settings.
func (cl *session) stated() *mqv2.Settings {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.settings
}

func (cl *session) lastCaller() *call {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.caller
}

// notePublisher has a producer asked about a topic's transactions. SDKs name a topic in their settings only minutes after its first use.
func (s *Service) notePublisher(c *call, topic string) {
	cl, err := s.clientOf(c)
	if err != nil {
		return // it could not be asked anyway
	}
	cl.mu.Lock()
	known := slices.Contains(cl.published, topic) || len(cl.published) >= MaxClientTopics
	if !known {
		cl.published = append(cl.published, topic)
	}
	cl.mu.Unlock()
	if !known {
		_ = s.join(cl, cl.stated()) // the send itself is sound
	}
}

// topicsOf lists all that a client uses.
func (cl *session) topicsOf(settings *mqv2.Settings) (topics []string) {
	for _, topic := range settings.GetPublishing().GetTopics() {
		topics = append(topics, topic.Name)
	}
	for _, subscription := range settings.GetSubscription().GetSubscriptions() {
		topics = append(topics, subscription.Topic.GetName())
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(append(topics, cl.published...))))
}

// join makes a client a member on this node, and on every master of its topics. A producer's groups are its topics.
func (s *Service) join(cl *session, settings *mqv2.Settings) error {
	topics, data := cl.topicsOf(settings), remoting.HeartbeatData{ClientID: cl.key.id}
	if settings.GetSubscription() != nil {
		data.Consumers = []remoting.ConsumerData{consumerOf(settings)}
	} else if !cl.listens() {
		return nil // a transaction's checks would be wasted on it
	} else {
		for _, topic := range topics {
			data.Producers = append(data.Producers, remoting.ProducerData{Group: topic})
		}
	}
	if !cl.key.relayed {
		s.link(cl, topics)
	}
	language := remoting.LanguageNamed([]byte(strings.NewReplacer("GOLANG", "GO", "DOT_NET", "DOTNET").Replace(settings.GetUserAgent().GetLanguage().String())))
	if err := s.Broker.Heartbeat(members.Client{Peer: cl, ID: cl.key.id, Language: language, Version: remoting.Version}, data); s.IsMaster() {
		return err
	}
	return nil // the master's answer counts
}

func consumerOf(settings *mqv2.Settings) remoting.ConsumerData {
	consumer := remoting.ConsumerData{
		Group: settings.GetSubscription().Group.GetName(), ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", ConsumeFromWhere: "CONSUME_FROM_LAST_OFFSET",
	}
	if kind := settings.GetClientType(); kind == mqv2.ClientType_SIMPLE_CONSUMER || kind == mqv2.ClientType_LITE_SIMPLE_CONSUMER {
		consumer.ConsumeType = remoting.ConsumeActively
	}
	for _, entry := range settings.GetSubscription().Subscriptions {
		consumer.Subscriptions = append(consumer.Subscriptions, remoting.SubscriptionData{
			Topic: entry.Topic.GetName(), Expression: entry.Expression.GetExpression(), ExpressionType: filterTypeOf(entry.Expression),
		})
	}
	return consumer
}
