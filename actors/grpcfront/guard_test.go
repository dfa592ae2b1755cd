package grpcfront_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/actors/grpcfront/grpctest"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

var admin = auth.Credentials{User: "admin", Password: "admin-secret"}

func guarded(c *settings.Config) {
	c.AuthenticationEnabled, c.AuthorizationEnabled, c.InitialUser = true, true, admin
}

// user makes one whose password is "secret", with grants such as "Pub Topic:t".
func (r rig) user(name string, grants ...string) {
	do := func(c remoting.Command, body string) {
		c.Body = []byte(body)
		r.Do(admin.Sign(c))
	}
	do(request(remoting.CreateUser, "username", name), `{"password":"secret"}`)
	for _, grant := range grants {
		action, resource, _ := strings.Cut(grant, " ")
		do(request(remoting.CreateACL, "subject", "User:"+name), fmt.Sprintf(`{"policies":[{"entries":[{"resource":%q,"actions":[%q],"decision":"Allow"}]}]}`, resource, action))
	}
}

// everyCall makes each call about group g and topic t.
func everyCall(c *grpctest.Client, held *mqv2.Message) map[string]*mqv2.Status {
	consumer := c.Consumer("g", "t")
	_, received, _ := consumer.TryReceive(0)
	return map[string]*mqv2.Status{
		"route": c.Route("t").Status, "send": c.Offer(message("t", "x")).Status, "end": c.End("t", "id", "1@broker-a", commit),
		"recall":   grpctest.Do(c, c.RecallMessage, &mqv2.RecallMessageRequest{Topic: named("t")}).Status,
		"producer": c.GreetAsProducer("t").Answer.Status, "consumer": consumer.Join().Answer.Status,
		"heartbeat":   grpctest.Do(c, c.Heartbeat, &mqv2.HeartbeatRequest{Group: named("g"), ClientType: mqv2.ClientType_SIMPLE_CONSUMER}).Status,
		"termination": grpctest.Do(c, c.NotifyClientTermination, &mqv2.NotifyClientTerminationRequest{Group: named("g")}).Status,
		"assignment":  grpctest.Do(c, c.QueryAssignment, &mqv2.QueryAssignmentRequest{Topic: named("t"), Group: named("g")}).Status,
		"receive":     received, "ack": grpctest.Do(c, c.AckMessage, consumer.AckRequest(held)).Status,
		"hide": consumer.Hide(held, 0, false), "give up": consumer.GiveUp(held),
	}
}

func TestEveryCallNeedsAPasswordAndARule(t *testing.T) {
	r := start(t, guarded)
	r.user("shop", "Pub Topic:t", "Sub Group:g")
	r.user("reader", "Sub Topic:*", "Sub Group:g")
	r.user("nobody")
	r.As("shop", "secret").Send(message("t", "x"))
	r.As("shop", "secret").Consumer("g", "t").Poll(0, mqv2.Code_UNAUTHORIZED)
	reader := r.As("reader", "secret")
	held := reader.Consumer("g", "t").Receive("x")[0]
	reader.Consumer("other", "t").Poll(0, mqv2.Code_UNAUTHORIZED)
	expect(t, mqv2.Code_TOPIC_NOT_FOUND, reader.Route("new").Status)

	for cause, c := range map[string]*grpctest.Client{"not signed": r.Client, "with that password|too many wrong": r.As("admin", "guess"), "no permission": r.As("nobody", "secret")} {
		for name, status := range everyCall(c, held) {
			require.Equal(t, mqv2.Code_UNAUTHORIZED, status.GetCode(), name)
			require.Regexp(t, cause, status.Message, name)
		}
	}
	r.Do(admin.Sign(request(remoting.DeleteUser, "username", "shop")))
	expect(t, mqv2.Code_UNAUTHORIZED, r.As("shop", "secret").Offer(message("t", "x")).Status)
}

func TestGuessesRunOut(t *testing.T) {
	r := start(t, guarded)
	user, guesser := r.As(admin.User, admin.Password), r.As(admin.User, "guess")
	user.Send(message("t", "x"))
	r.Await("the guesses to run out", func() bool { return guesser.Route("t").Status.Message == auth.ErrTooManyGuesses.Error() })
	user.Send(message("t", "x"))
}

func TestCallPassedOnByANodeIsCheckedAgain(t *testing.T) {
	r := start(t, guarded)
	r.user("nobody")
	r.As(admin.User, admin.Password).Send(message("t", "x"))
	body, err := proto.Marshal(&mqv2.SendMessageRequest{Messages: []*mqv2.Message{message("t", "x")}})
	require.NoError(t, err)
	for cause, c := range map[string]*grpctest.Client{"not signed": r.Client, "no permission": r.As("nobody", "secret")} {
		relayed := request(remoting.RelayGRPC, "operation", "send")
		headers, _ := metadata.FromOutgoingContext(c.Ctx)
		for name, values := range headers {
			relayed.Fields[name] = values[0]
		}
		relayed.Body = body
		require.Contains(t, string(r.Ask(relayed).Remark), cause)
	}
	refusals := string(r.Do(admin.Sign(request(remoting.GetRefusals))).Body)
	require.Equal(t, 2, strings.Count(refusals, "passed-on gRPC call"), refusals)
}

func TestProducerIsNotShownAnotherTopicsHalfMessage(t *testing.T) {
	r := start(t)
	r.NewTopic("t", 1)
	stream := r.GreetAsProducer("t")
	r.Do(daemontest.SendRequest("private", 0, "theirs", "TRAN_MSG", "true", "PGROUP", "t"))
	r.Restart() // so that its own producer is not there to be asked
	r.Client = r.dial()
	_, err := stream.Recv()
	require.Error(t, err)
	stream = r.GreetAsProducer("t")
	r.Send(message("t", "ours", grpctest.Half))
	require.Equal(t, "ours", string(stream.Next().GetRecoverOrphanedTransactionCommand().Message.Body))
}

func withTLS() grpc.DialOption {
	return grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})) // as the Java SDK does
}

func reaches(c *grpctest.Client) bool {
	ctx, cancel := context.WithTimeout(c.Ctx, grpctest.Patience)
	defer cancel()
	_, err := c.Heartbeat(ctx, &mqv2.HeartbeatRequest{})
	return err == nil
}

func TestTLSAndPlainTextShareThePortAsTLSModeSays(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string][]bool{"permissive": {true, true}, settings.TLSEnforcing: {false, true}, settings.TLSDisabled: {true, false}} {
		r := another(t, func(c *settings.Config) { c.TLSMode = mode })
		require.Equal(t, want, []bool{reaches(r.Client), reaches(r.dial(withTLS()))}, mode)
	}
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) take() string {
	l.Lock()
	defer l.Unlock()
	defer l.text.Reset()
	return l.text.String()
}

func TestLogNamesTheRightPortWhenAClientDialsAnother(t *testing.T) {
	r, log := start(t), &logBuffer{}
	r.Log = zerolog.New(log)
	r.Restart()
	for _, wrong := range []netip.AddrPort{r.Daemon.NamesrvAddr(), r.Daemon.BrokerAddr()} {
		for _, options := range [][]grpc.DialOption{nil, {withTLS()}} {
			c := grpctest.Dial(t, []string{wrong.String()}, options...)
			require.False(t, reaches(c))
			require.NoError(t, c.Conn.Close())
			r.Await("the advice", func() bool {
				return strings.Contains(log.take(), fmt.Sprintf("port %d (grpcServerPort)", r.Daemon.GRPCAddr().Port()))
			})
		}
	}
}

func TestCallsOverTheBudgetAreRefusedAndOthersGoOn(t *testing.T) {
	r := start(t, func(c *settings.Config) { c.MaxInFlightBytes, c.MaxConnections = 64<<10, 4 })
	c := r.consumer()
	statuses := make(chan *mqv2.Status, 20)
	for range cap(statuses) {
		go func() {
			_, status, _ := c.TryReceive(grpctest.Patience)
			statuses <- status
		}()
	}
	expect(t, mqv2.Code_TOO_MANY_REQUESTS, <-statuses)
	r.Send(message("t", "x"))
	require.Equal(t, []bool{true, true, true, false}, []bool{reaches(r.dial()), reaches(r.dial()), reaches(r.dial()), reaches(r.dial())})
}
