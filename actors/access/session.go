package access

import (
	"errors"
	"slices"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
	"github.com/apogee-mq/apogee/storage/state"
)

// Protect puts the guard before a name server or a broker. One that is not enabled adds nothing.
func (g *Guard) Protect(handler netio.Handler) netio.Handler {
	if !g.Enabled() {
		return handler
	}
	return protected{g, handler, newNeeds()}
}

type protected struct {
	guard *Guard
	next  netio.Handler
	needs map[int32]need
}

func (p protected) Open(conn *netio.Conn) netio.Session {
	if conn.Own() {
		return p.next.Open(conn)
	}
	s := &session{guard: p.guard, needs: p.needs, conn: conn}
	conn.Screen(s.mayReceive)
	s.Session = p.next.Open(conn)
	return s
}

// session checks each request of a connection, and remembers what makes the next one cheap.
type session struct {
	netio.Session
	guard *Guard
	needs map[int32]need
	conn  *netio.Conn
	check check

	// What is known of the last name given, as of one version of the table.
	table   *state.Accounts
	version uint64
	name    string
	account *auth.Account // nil for an unknown name
	signer  *auth.Signer
	sendsTo []byte // a topic that it may send to
}

func (s *session) Serve(call netio.Call, request *remoting.Frame) {
	need := s.needs[request.Code]
	if need.of == anyone {
		s.Session.Serve(call, request)
		return
	}
	user, err := s.identify(request)
	if err == nil {
		err = s.authorize(user, need, request)
	}
	switch {
	case err == nil:
		s.Session.Serve(call, request)
	case errors.Is(err, errWouldBlock):
		s.authorizeAside(call, user, need, request)
	default:
		call.Fail(err)
	}
}

var errUnsigned = &remoting.Error{Status: remoting.NoPermission, Remark: auth.RemarkUnsigned}

func (s *session) identify(request *remoting.Frame) (*auth.Account, error) {
	user, err := s.authenticate(request)
	if err != nil && slices.Contains(s.guard.cfg.AuthenticationWhitelist, request.Code) {
		// The name that it gave proves nothing. If it were passed on, a master would count it as this node's guess.
		request.Fields = slices.DeleteFunc(request.Fields, func(f remoting.Field) bool { return string(f.Key) == auth.FieldUser })
		return &auth.Account{}, nil
	}
	return user, err
}

func (s *session) authenticate(request *remoting.Frame) (*auth.Account, error) {
	name := request.Fields.Get(auth.FieldUser)
	if len(name) == 0 {
		return nil, errUnsigned
	}
	s.lookUp(name[:min(len(name), auth.MaxUserName+1)])
	return s.guard.admit(Caller{s.conn.RemoteAddr(), &s.conn.SignedBy}, s.account, s.name, s.signer.Verify(request))
}

func (s *session) lookUp(name []byte) {
	table, version := s.guard.table(), uint64(0)
	if table != nil {
		version = table.Version()
	}
	if table == s.table && version == s.version && string(name) == s.name {
		return
	}
	s.table, s.version, s.name, s.sendsTo = table, version, string(name), s.sendsTo[:0]
	password := "" // an unknown name takes as long to refuse as a wrong password
	if s.account = s.guard.Account(s.name); s.account != nil {
		password = s.account.Password
	}
	s.signer = auth.NewSigner(password)
}

func (s *session) authorize(user *auth.Account, need need, request *remoting.Frame) error {
	switch cfg := &s.guard.cfg; {
	case user.Super || slices.Contains(cfg.AuthorizationWhitelist, request.Code):
		return nil
	case need.of == superUsers:
		return RequireSuper(user)
	case !cfg.AuthorizationEnabled:
		return nil
	}
	s.check = check{guard: s.guard, user: user, from: s.conn.RemoteAddr().Addr(), request: request, onLoop: true}
	if user == s.account {
		s.check.sendsTo = &s.sendsTo
	}
	err := s.check.run(need)
	s.check.request = nil // an idle connection must not pin a large frame
	return err
}

func (s *session) authorizeAside(call netio.Call, user *auth.Account, need need, request *remoting.Frame) {
	netio.Detour(call, request, func(request *remoting.Frame) error {
		c := check{guard: s.guard, user: user, from: s.conn.RemoteAddr().Addr(), request: request}
		return c.run(need)
	}, s.Session)
}

// mayReceive shows a half message only to a client that may end its transaction. Any user may name a producer group.
func (s *session) mayReceive(notice remoting.Command) bool {
	if notice.Code != remoting.CheckTransactionState {
		return true
	}
	g, user := s.guard, s.currentUser()
	if user == nil {
		if user = (&auth.Account{}); !slices.Contains(g.cfg.AuthenticationWhitelist, remoting.EndTransaction) {
			return false
		}
	}
	return slices.Contains(g.cfg.AuthorizationWhitelist, remoting.EndTransaction) ||
		g.Authorize(user, auth.Pub, auth.OfTopic(notice.Fields["topic"]), s.conn.RemoteAddr().Addr()) == nil
}

// currentUser is nil unless the last good signature would still be accepted.
func (s *session) currentUser() *auth.Account {
	signedBy := s.conn.SignedBy.Load()
	if signedBy == nil {
		return nil
	}
	return s.guard.Current(signedBy.Credentials)
}
