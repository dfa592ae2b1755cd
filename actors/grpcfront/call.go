package grpcfront

import (
	"context"
	"fmt"
	"net/netip"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/grpcio"
)

// The metadata that is read.
const (
	headerClientID      = "x-mq-client-id"
	headerDateTime      = "x-mq-date-time"
	headerAuthorization = "authorization"
)

// call is who asks. Its context has the client's metadata.
type call struct {
	context.Context
	service  *Service
	from     netip.AddrPort                // the client, or the node that passed the call on
	signedBy *atomic.Pointer[auth.Account] // of the client's connection; nil if relayed
	relayed  bool
	user     *auth.Account // nil while nobody needs a password
	release  func()        // frees what the response refers to
	// stays, if set, is asked now and then whether a held pop should go on waiting.
	stays func() bool
}

func (s *Service) callOver(ctx context.Context, conn *grpcio.Conn) *call {
	return &call{Context: ctx, service: s, from: conn.Client(), signedBy: &conn.SignedBy}
}

func (c *call) header(name string) string {
	if values := metadata.ValueFromIncomingContext(c, name); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (c *call) userName() string {
	if c.user == nil {
		return ""
	}
	return c.user.User
}

// under is the same caller for work that outlives the call.
func (c *call) under(ctx context.Context) *call {
	headers, _ := metadata.FromIncomingContext(c)
	return &call{Context: metadata.NewIncomingContext(ctx, headers), service: c.service, from: c.from, signedBy: c.signedBy, relayed: c.relayed, user: c.user}
}

func (c *call) finish() {
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

func (c *call) authenticate() (err error) {
	if guard := c.service.Guard; guard.Enabled() {
		c.user, err = guard.AuthenticateGRPC(access.Caller{From: c.from, SignedBy: c.signedBy}, c.header(headerAuthorization), c.header(headerDateTime))
	}
	return recode(mqv2.Code_UNAUTHORIZED, err)
}

func (c *call) may(actions auth.Actions, on auth.Resource) error {
	if c.user == nil {
		return nil
	}
	return recode(mqv2.Code_UNAUTHORIZED, c.service.Guard.Authorize(c.user, actions, on, c.from.Addr()))
}

// mayUse checks a topic's name, and the user's right to it.
func (c *call) mayUse(actions auth.Actions, topic string) error {
	if err := remoting.CheckTopicName(topic); err != nil {
		return recode(mqv2.Code_ILLEGAL_TOPIC, err)
	}
	if catalog.IsSystemTopic(topic) {
		return refuse(mqv2.Code_ILLEGAL_TOPIC, "cannot access system topic %s", topic)
	}
	return c.may(actions, auth.OfTopic(topic))
}

// mayJoin checks a group's name, and the user's right to it.
func (c *call) mayJoin(group string) error {
	if err := remoting.CheckGroupName(group); err != nil {
		return recode(mqv2.Code_ILLEGAL_CONSUMER_GROUP, err)
	}
	if strings.HasPrefix(group, "CID_RMQ_SYS_") {
		return refuse(mqv2.Code_ILLEGAL_CONSUMER_GROUP, "cannot use system consumer group %s", group)
	}
	return c.may(auth.Sub, auth.Resource{Kind: auth.Group, Name: group})
}

func (c *call) mayConsume(group, topic *mqv2.Resource) error {
	if err := c.mayUse(auth.Sub, topic.GetName()); err != nil {
		return err
	}
	return c.mayJoin(group.GetName())
}

type aboutTopic interface{ GetTopic() *mqv2.Resource }

type aboutConsumption interface {
	aboutTopic
	GetGroup() *mqv2.Resource
}

func checkProducer[R aboutTopic](c *call, r R) error {
	return c.mayUse(auth.Pub, r.GetTopic().GetName())
}

func checkConsumer[R aboutConsumption](c *call, r R) error {
	return c.mayConsume(r.GetGroup(), r.GetTopic())
}

// pointer is a protobuf message of type T.
type pointer[T any] interface {
	*T
	proto.Message
}

// unary admits and authenticates a call, and puts its error in the response's status, where SDKs look for it.
func unary[Q, A any, PQ pointer[Q], PA pointer[A]](s *Service, name string, b *budget, serve func(*call, PQ) (PA, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (_ any, err error) {
		defer s.contain(&err)
		conn, request := grpcio.ConnOf(ctx), PQ(new(Q))
		size, err := conn.Decode(ctx, decode, request)
		if err != nil {
			return nil, err
		}
		c := s.callOver(ctx, conn)
		var response PA
		if err = c.admit(b, size); err == nil {
			defer b.give(size + MinCallCharge)
			response, err = serve(c, request)
		}
		if err != nil {
			response = new(A)
			fields := response.ProtoReflect()
			fields.Set(fields.Descriptor().Fields().ByName("status"), protoreflect.ValueOfMessage(c.refused(name, err).ProtoReflect()))
		}
		return response, nil
	}}
}

// admit takes size and [MinCallCharge] from the budget, unless it fails.
func (c *call) admit(b *budget, size int) error {
	if err := c.authenticate(); err != nil {
		return err
	}
	if !b.take(size + MinCallCharge) {
		return b.full()
	}
	return nil
}

func (c *call) refused(name string, err error) *mqv2.Status {
	status := statusOf(err)
	if c.Err() == nil {
		c.service.Refused(c.from, "gRPC "+name, recode(status.Code, err))
	}
	return status
}

func (s *Service) streaming(serve func(*call, *grpcio.Conn, grpc.ServerStream) error) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) (err error) {
		defer s.contain(&err)
		conn := grpcio.ConnOf(stream.Context())
		c := s.callOver(stream.Context(), conn)
		defer c.finish()
		return serve(c, conn, stream)
	}
}

// contain is deferred, so that a panic costs one call and not the process.
func (s *Service) contain(err *error) {
	if reason := recover(); reason != nil {
		s.Broker.Log.Error().Any("error", reason).Bytes("stack", debug.Stack()).Msg("a gRPC call failed")
		*err = fmt.Errorf("the call failed: %v", reason)
	}
}
