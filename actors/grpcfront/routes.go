package grpcfront

import (
	"context"
	"hash/crc32"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Limits on routes.
const (
	// MaxEndpoints and MaxHostName bound what a route repeats for each of its queues.
	MaxEndpoints = 64
	MaxHostName  = 255
	// MaxAssignments of one master bounds the receives that an ordered push consumer holds open.
	MaxAssignments = 64
)

func (s *Service) checkRoute(c *call, r *mqv2.QueryRouteRequest) error {
	return c.mayUse(auth.Pub|auth.Sub|auth.Get, r.GetTopic().GetName())
}

func checkEndpoints(e *mqv2.Endpoints) error {
	addresses := e.GetAddresses()
	if len(addresses) == 0 || len(addresses) > MaxEndpoints || slices.ContainsFunc(addresses, func(a *mqv2.Address) bool { return len(a.Host) > MaxHostName }) {
		return refuse(mqv2.Code_ILLEGAL_ACCESS_POINT, "the endpoints are 1 to %d addresses, with host names of at most %d bytes", MaxEndpoints, MaxHostName)
	}
	return nil
}

// queryRoute puts every queue at the address that the client dialled, since any node takes any call.
func (s *Service) queryRoute(c *call, r *mqv2.QueryRouteRequest) (*mqv2.QueryRouteResponse, error) {
	if err := s.checkRoute(c, r); err != nil {
		return nil, err
	}
	if err := checkEndpoints(r.Endpoints); err != nil {
		return nil, err
	}
	found, err := s.freshRoute(r.Topic.Name)
	if codeOf(err) == mqv2.Code_TOPIC_NOT_FOUND {
		found, err = s.create(c, r.Topic.Name)
	}
	if err != nil {
		return nil, err
	}
	types, err := s.typesOf(c, r.Topic, found)
	if err != nil {
		return nil, err
	}
	response := &mqv2.QueryRouteResponse{Status: ok}
	for _, m := range found.masters {
		for id := range max(m.readQueues(), m.writeQueues(), 1) {
			queue := queueOf(r.Topic, m, id, r.Endpoints)
			queue.AcceptMessageTypes = types
			response.MessageQueues = append(response.MessageQueues, queue)
		}
	}
	return response, nil
}

func queueOf(topic *mqv2.Resource, m *master, id int32, at *mqv2.Endpoints) *mqv2.MessageQueue {
	permission := mqv2.Permission_NONE
	switch readable, writable := max(id, 0) < m.readQueues(), max(id, 0) < m.writeQueues(); {
	case readable && writable:
		permission = mqv2.Permission_READ_WRITE
	case readable:
		permission = mqv2.Permission_READ
	case writable:
		permission = mqv2.Permission_WRITE
	}
	return &mqv2.MessageQueue{Topic: topic, Id: id, Permission: permission, Broker: &mqv2.Broker{Name: m.name, Endpoints: at}}
}

func (s *Service) mayCreate(c *call, topic string) error {
	if cfg := s.Broker.Config(); !cfg.GRPCAutoCreateTopic {
		return refuse(mqv2.Code_TOPIC_NOT_FOUND, "topic %s does not exist, and grpcAutoCreateTopicEnable is off", topic)
	}
	if c.may(auth.Pub, auth.OfTopic(topic)) != nil {
		return refuse(mqv2.Code_TOPIC_NOT_FOUND, "topic %s does not exist, and only a user who may send to it makes it", topic)
	}
	return nil
}

// create makes a topic on one master, on which all nodes agree. Made on several in turn, a message group would change its queue meanwhile.
func (s *Service) create(c *call, topic string) (*route, error) {
	if err := s.mayCreate(c, topic); err != nil {
		return nil, err
	}
	template, err := s.routeOf(remoting.TemplateTopic)
	if codeOf(err) == mqv2.Code_TOPIC_NOT_FOUND {
		cause := "autoCreateTopicEnable is off"
		if s.Broker.Config().AutoCreateTopicEnable { // as while a new cluster forms
			cause = "no broker that makes topics has registered yet"
		}
		return nil, refuse(mqv2.Code_TOPIC_NOT_FOUND, "topic %s does not exist, and %s", topic, cause)
	}
	if err != nil {
		return nil, err
	}
	m := s.writable(template, crc32.ChecksumIEEE([]byte(topic)))
	if m == nil {
		return nil, refuse(mqv2.Code_TOPIC_NOT_FOUND, "topic %s does not exist, and no broker takes sends", topic)
	}
	if _, err := s.ops.route.at(c, m, &mqv2.QueryRouteRequest{Topic: &mqv2.Resource{Name: topic}}); err != nil {
		return nil, err
	}
	s.routes.lookUps.Forget(topic)
	return s.freshRoute(topic)
}

// routeHere makes a topic if need be, and answers with one queue that tells its message types.
func (s *Service) routeHere(c *call, r *mqv2.QueryRouteRequest) (*mqv2.QueryRouteResponse, error) {
	name := r.Topic.Name
	if s.ownTopic(name) == nil {
		if err := s.mayCreate(c, name); err != nil {
			return nil, err
		}
		if err := s.Broker.Catalog.AutoCreateTopic(name, remoting.TemplateTopic, 0); err != nil {
			return nil, err
		}
	}
	topic, err := s.Broker.Topic(name)
	if err != nil {
		return nil, err
	}
	return &mqv2.QueryRouteResponse{MessageQueues: []*mqv2.MessageQueue{{AcceptMessageTypes: acceptedTypes(topic)}}}, nil
}

// typesOf asks a master, since name servers do not know a topic's attributes.
func (s *Service) typesOf(c *call, topic *mqv2.Resource, found *route) ([]mqv2.MessageType, error) {
	if found.own != nil {
		return acceptedTypes(found.own), nil
	}
	answer, err := askAny(c, found, &s.ops.route, &mqv2.QueryRouteRequest{Topic: topic})
	for _, queue := range answer.GetMessageQueues() {
		return queue.AcceptMessageTypes, nil
	}
	return nil, err
}

// askAny has the first master that answers run an operation: the own group's if it is among them, and failing ones last.
func askAny[Q, A proto.Message](c *call, found *route, op *operation[Q, A], request Q) (answer A, err error) {
	s := c.service
	rank := func(m *master) int {
		switch {
		case s.health.avoids(m.name):
			return 2
		case m.name != s.name:
			return 1
		}
		return 0
	}
	for _, m := range slices.SortedStableFunc(slices.Values(found.masters), func(a, b *master) int { return rank(a) - rank(b) }) {
		ctx, cancel := context.WithTimeout(c, 2*lookUpTimeout)
		answer, err = op.at(c.under(ctx), m, request)
		if cancel(); !isPassing(err) {
			break
		}
	}
	return answer, err
}

// soleType is the one type of message that a topic takes, if it has one.
func soleType(topic *state.Topic) mqv2.MessageType {
	return mqv2.MessageType(mqv2.MessageType_value[topic.Attributes["message.type"]])
}

// acceptedTypes leaves the newer types out for a topic without one: the 5.0 SDKs fail on a type that they do not know.
func acceptedTypes(topic *state.Topic) []mqv2.MessageType {
	if sole := soleType(topic); sole != mqv2.MessageType_MESSAGE_TYPE_UNSPECIFIED {
		return []mqv2.MessageType{sole}
	}
	return []mqv2.MessageType{mqv2.MessageType_NORMAL, mqv2.MessageType_FIFO, mqv2.MessageType_DELAY, mqv2.MessageType_TRANSACTION}
}

// queryAssignment gives every member every master. A receive takes from any queue there, so the queues of an ordered
// group only tell the client how many batches to work on at once.
func (s *Service) queryAssignment(c *call, r *mqv2.QueryAssignmentRequest) (*mqv2.QueryAssignmentResponse, error) {
	if err := checkConsumer(c, r); err != nil {
		return nil, err
	}
	if err := checkEndpoints(r.Endpoints); err != nil {
		return nil, err
	}
	found, err := s.routeOf(r.Topic.Name)
	if err != nil {
		return nil, err
	}
	settings, err := askAny(c, found, &s.ops.group, &mqv2.Settings{
		ClientType: mqv2.ClientType_PUSH_CONSUMER.Enum(), PubSub: &mqv2.Settings_Subscription{Subscription: &mqv2.Subscription{Group: r.Group}},
	})
	if err != nil {
		return nil, err
	}
	response := &mqv2.QueryAssignmentResponse{Status: ok}
	for _, m := range found.masters {
		first, count := int32(-1), min(m.readQueues(), 1)
		if settings.GetSubscription().GetFifo() && !isLiteAnswer(settings) {
			first, count = 0, min(m.readQueues(), MaxAssignments)
		}
		for i := range count {
			response.Assignments = append(response.Assignments, &mqv2.Assignment{MessageQueue: queueOf(r.Topic, m, first+i, r.Endpoints)})
		}
	}
	if len(response.Assignments) == 0 {
		return nil, errUnreadable(r.Topic.Name)
	}
	return response, nil
}

func errUnreadable(topic string) error {
	return refuse(mqv2.Code_FORBIDDEN, "topic %s has no readable queue", topic)
}
