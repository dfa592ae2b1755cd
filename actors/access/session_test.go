package access

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

var shop = auth.Credentials{User: "shop", Password: "secret"}

// guardOfShop has one Normal user, who may do anything with the topics and groups that start with "orders".
func guardOfShop() *Guard {
	g := NewGuard(settings.Config{AuthenticationEnabled: true, AuthorizationEnabled: true}, nil)
	g.initial = &auth.Account{Credentials: shop}
	for _, kind := range []auth.Kind{auth.Topic, auth.Group} {
		g.initial.Rules = append(g.initial.Rules, auth.Rule{Pattern: auth.Pattern{Resource: auth.Resource{Kind: kind, Name: "orders"}, Prefix: true}, Actions: auth.All})
	}
	return g
}

type countingSession struct {
	netio.Session
	served int
}

func (s *countingSession) Serve(netio.Call, *remoting.Frame) { s.served++ }

func signedSend(t testing.TB, topic string) *remoting.Frame {
	request := remoting.Command{Code: remoting.SendMessageV2, Fields: map[string]string{"b": topic}, Body: make([]byte, 1024)}
	for _, key := range "acdefghijkmn" {
		request.Fields[string(key)] = "1234"
	}
	frame := &remoting.Frame{}
	require.NoError(t, frame.Decode(shop.Sign(request).Append(nil, remoting.Head{})))
	return frame
}

func TestCheckingASendAllocatesNothing(t *testing.T) {
	next := &countingSession{}
	s := &session{Session: next, guard: guardOfShop(), needs: newNeeds(), conn: &netio.Conn{}}
	first, second := signedSend(t, "orders-with-a-name-that-is-too-long-for-the-stack"), signedSend(t, "orders")
	require.Zero(t, testing.AllocsPerRun(99, func() {
		s.Serve(netio.Call{}, first)
		s.Serve(netio.Call{}, second)
	}))
	require.Equal(t, 200, next.served)
}

func BenchmarkCheckingASend(b *testing.B) {
	s := &session{Session: &countingSession{}, guard: guardOfShop(), needs: newNeeds(), conn: &netio.Conn{}}
	for send := signedSend(b, "orders"); b.Loop(); {
		s.Serve(netio.Call{}, send)
	}
}

func TestWithoutAuthenticationNothingIsAdded(t *testing.T) {
	var handler netio.Handler = &protected{}
	require.Same(t, handler, NewGuard(settings.Config{}, nil).Protect(handler))
}

func TestProvedCredentialsOutliveAGuesserButNotAChange(t *testing.T) {
	g := guardOfShop()
	var err error
	for !errors.Is(err, auth.ErrTooManyGuesses) {
		_, err = g.Authenticate(netip.AddrPort{}, shop.User, "guess")
	}
	require.NotNil(t, g.Current(shop))
	require.Nil(t, g.Current(auth.Credentials{User: shop.User, Password: "the one before"}))
	require.Nil(t, g.Current(auth.Credentials{}))
}

func TestPasswordsAndRulesOutsideRemoting(t *testing.T) {
	g := guardOfShop()
	for _, wrong := range []auth.Credentials{{User: "shop", Password: "guess"}, {User: "shop"}, {User: "nobody"}, {}} {
		_, err := g.Authenticate(netip.AddrPort{}, wrong.User, wrong.Password)
		require.ErrorContains(t, err, "with that password")
	}
	user, err := g.Authenticate(netip.AddrPort{}, shop.User, shop.Password)
	require.NoError(t, err)
	require.NoError(t, g.Authorize(user, auth.Pub, auth.OfTopic("orders"), netip.Addr{}))
	require.ErrorContains(t, g.Authorize(user, auth.Get, g.Cluster(), netip.Addr{}), "no permission for Get")
	require.Error(t, RequireSuper(user))
}

func FuzzNoBodyGetsAUserWithoutRulesAtAGroup(f *testing.F) {
	f.Add([]byte(`{"consumerGroup":"g","mqSet":[{"topic":"t"}],"groupName":"g","group":"g"}`))
	f.Add([]byte(`null`))
	g, needs := guardOfShop(), newNeeds()
	f.Fuzz(func(t *testing.T, body []byte) {
		for code, need := range needs {
			c := check{guard: g, user: &auth.Account{}, request: &remoting.Frame{Body: body}}
			err := c.run(need)
			switch code {
			case remoting.LockQueues, remoting.UpdateGroup, remoting.QueryAssignment, remoting.SetMessageRequestMode, remoting.CheckClientConfig:
				require.Error(t, err, "request %d", code)
			}
		}
	})
}
