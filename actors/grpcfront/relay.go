package grpcfront

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/actors/access"
	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/netio/grpcio"
)

const (
	fieldOperation = "operation"
	fieldRefusal   = "refusal" // a gRPC code, which a header's status has no room for

	dialTimeout  = time.Second
	relayTimeout = 10 * time.Second
)

var relayedHeaders = [...]string{headerClientID, headerDateTime, headerAuthorization}

// operation is work that a master does for a client, whichever node that client has dialled.
type operation[Q, A proto.Message] struct {
	name      string
	here      func(*call, Q) (A, error)
	newAnswer func() A
}

type relayedOperation func(c *call, request []byte) (answer []byte, err error)

// define makes an operation. A request that another node has passed on goes through check again: that node is trusted
// no more than a client.
func define[Q, A any, PQ pointer[Q], PA pointer[A]](s *Service, name string, check func(*call, PQ) error, here func(*call, PQ) (PA, error)) operation[PQ, PA] {
	s.relayed[name] = func(c *call, body []byte) ([]byte, error) {
		request := PQ(new(Q))
		if err := grpcio.Unmarshal(body, request); err != nil {
			return nil, recode(mqv2.Code_BAD_REQUEST, err)
		}
		if err := check(c, request); err != nil {
			return nil, err
		}
		defer c.finish()
		answer, err := here(c, request)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(answer)
	}
	return operation[PQ, PA]{name, here, func() PA { return new(A) }}
}

// at runs the operation, on a request that has been checked.
func (o *operation[Q, A]) at(c *call, m *master, request Q) (answer A, err error) {
	s := c.service
	if s.isHere(m.name) {
		return o.here(c, request)
	}
	body, err := proto.Marshal(request)
	if err != nil {
		return answer, err
	}
	if body, err = s.relay(c, m, o.name, body); err != nil {
		return answer, err
	}
	answer = o.newAnswer()
	return answer, proto.Unmarshal(body, answer)
}

// on runs the operation on the master that a handle names.
func (o *operation[Q, A]) on(c *call, topic, masterName string, request Q) (answer A, err error) {
	m, err := c.service.masterNamed(topic, masterName)
	if err != nil {
		return answer, err
	}
	return o.at(c, m, request)
}

func (s *Service) isHere(masterName string) bool { return masterName == s.name && s.IsMaster() }

func (s *Service) relay(c *call, m *master, operation string, body []byte) ([]byte, error) {
	// The master would count an outdated signature against all of this node's clients of that user.
	if c.user != nil && s.Guard.Current(c.user.Credentials) == nil {
		return nil, refuse(mqv2.Code_UNAUTHORIZED, "the password of user %q is no longer accepted", c.user.User)
	}
	fields := map[string]string{fieldOperation: operation}
	for _, name := range relayedHeaders {
		if value := c.header(name); value != "" {
			fields[name] = value
		}
	}
	ctx, cancel := context.WithTimeout(c, relayTimeout)
	defer cancel()
	conn, err := s.dial(ctx, m)
	var response *remoting.Frame
	if err == nil {
		if response, err = conn.Call(ctx, remoting.Command{Code: remoting.RelayGRPC, Fields: fields, Body: body}); err == nil {
			err = response.Err()
		}
	}
	if errors.Is(err, context.Canceled) {
		return nil, err
	}
	if silentFor := s.health.note(m.name, err); errors.Is(err, context.DeadlineExceeded) && conn != nil && silentFor > relayTimeout {
		conn.Close() // or what it does not read would pile up
	}
	if err != nil {
		return nil, refuse(mqv2.Code_INTERNAL_SERVER_ERROR, "broker %s is out of reach: %v", m.name, err)
	}
	if code, refused := remoting.ParseInt(response.Fields.Get(fieldRefusal)); refused {
		return nil, refuse(mqv2.Code(code), "%s", response.Remark)
	}
	return response.Body, nil
}

// dial falls back on the other replicas, which know of a new master before the routes do.
func (s *Service) dial(ctx context.Context, m *master) (conn *client.Conn, err error) {
	err = errors.New("it has no master")
	for _, addr := range m.addrs {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err = s.Nodes.Conn(attempt, addr)
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// ServeRelayed adds the handler for what other nodes pass on.
func (s *Service) ServeRelayed(f *frontend.Frontend) {
	f.Handle(func(r *frontend.Request) (remoting.Command, error) {
		serve := s.relayed[r.StringOr(fieldOperation, "")]
		switch {
		case serve == nil:
			return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "there is no gRPC operation %.40q", r.StringOr(fieldOperation, "")))
		case s.Broker.Journal.Store().Follower:
			return frontend.Done(fmt.Errorf("%s is not the master of broker %s", s.Broker.Addr, s.name))
		}
		headers := metadata.MD{}
		for _, name := range relayedHeaders {
			headers.Set(name, r.StringOr(name, ""))
		}
		c := &call{Context: metadata.NewIncomingContext(r.Conn.Context(), headers), service: s, from: r.Conn.RemoteAddr(), relayed: true}
		var response remoting.Command
		err := c.authenticate()
		if err == nil {
			response.Body, err = serve(c, r.Body)
		}
		if codeOf(err) == mqv2.Code_UNAUTHORIZED { // the sender may be no node, and tell nobody
			s.Refused(c.from, "passed-on gRPC call", err)
		}
		if err != nil {
			response.Remark, response.Fields = err.Error(), map[string]string{fieldRefusal: strconv.Itoa(int(codeOf(err)))}
		}
		return response, nil
	}, remoting.RelayGRPC)
}

// DependsOnAddress tells whether a request is a passed-on call of a user whose rules name addresses. Only the node
// that serves such a call checks it, so a replica that passed it on once more would lend the sender its own address.
func DependsOnAddress(guard *access.Guard, from netip.AddrPort, request *remoting.Frame) bool {
	if request.Code != remoting.RelayGRPC || !guard.Enabled() {
		return false
	}
	user, err := guard.AuthenticateGRPC(access.Caller{From: from}, string(request.Fields.Get(headerAuthorization)), string(request.Fields.Get(headerDateTime)))
	return err != nil || user.DependsOnAddress() // the master may know a user that this replica has yet to hear of
}
