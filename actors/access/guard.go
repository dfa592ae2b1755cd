// Package access decides who may do what, and keeps the users and their rules.
//
// A [Guard] only reads the store, so it works on a slave and on a full disk. [Accounts] makes the changes, through the log.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Guard answers for every front end. It is safe for concurrent use, and does not block.
type Guard struct {
	cfg     settings.Access
	cluster auth.Resource
	journal *journal.Journal // nil in a name server alone
	initial *auth.Account    // these two are nil unless configured
	inner   *auth.Account
	guesses *guesses
}

// NewGuard knows the configured users and, unless j is nil, the stored ones.
func NewGuard(cfg settings.Config, j *journal.Journal) *Guard {
	super := func(c auth.Credentials) *auth.Account {
		if c.User == "" {
			return nil
		}
		return &auth.Account{Credentials: c, Super: true}
	}
	return &Guard{
		cfg: cfg.Access, cluster: auth.Resource{Kind: auth.Cluster, Name: cfg.BrokerClusterName}, journal: j,
		initial: super(cfg.InitialUser), inner: super(cfg.InnerUser), guesses: newGuesses(),
	}
}

// Enabled tells whether anybody needs a password.
func (g *Guard) Enabled() bool { return g.cfg.AuthenticationEnabled }

// Cluster is the resource that stands for the broker as a whole.
func (g *Guard) Cluster() auth.Resource { return g.cluster }

// CheckUsable refuses a guard that nobody could pass.
func (g *Guard) CheckUsable() error {
	if table := g.table(); g.Enabled() && g.initial == nil && g.inner == nil && (table == nil || table.Count() == 0) {
		return errors.New("authenticationEnabled is set, and there is no user to sign in as; add initAuthenticationUser=admin:PASSWORD")
	}
	return nil
}

func (g *Guard) table() *state.Accounts {
	if g.journal == nil {
		return nil
	}
	return g.journal.Store().Accounts
}

// Account returns a user as it is now, or nil. The inner user is as configured; the initial one only until it is stored.
func (g *Guard) Account(name string) *auth.Account {
	if is(g.inner, name) {
		return g.inner
	}
	if table := g.table(); table != nil {
		if account := table.Named(name); account != nil {
			return account
		}
	}
	if is(g.initial, name) {
		return g.initial
	}
	return nil
}

func is(account *auth.Account, name string) bool { return account != nil && account.User == name }

// anybody is every caller while the guard is not enabled.
func anybody() *auth.Account { return &auth.Account{Super: true} }

// Authenticate checks a name and a password. Call it for each request, so that a change to the user counts at once.
func (g *Guard) Authenticate(from netip.AddrPort, name, password string) (*auth.Account, error) {
	if !g.Enabled() {
		return anybody(), nil
	}
	if name == "" { // a browser's first request, which is no guess
		return nil, errNoSuchUser(name)
	}
	account, want := g.Account(name), ""
	if account != nil {
		want = account.Password
	}
	given, wanted := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(want))
	return g.admit(Caller{From: from}, account, name, subtle.ConstantTimeCompare(given[:], wanted[:]) == 1)
}

// Current returns the user whose credentials were proved earlier, or nil unless they would still be accepted.
// That is no guess, so no limit applies.
func (g *Guard) Current(proved auth.Credentials) *auth.Account {
	if !g.Enabled() {
		return anybody()
	}
	if now := g.Account(proved.User); now != nil && !now.Disabled && now.Password == proved.Password {
		return now
	}
	return nil
}

// Caller is the connection that a password comes over.
type Caller struct {
	From netip.AddrPort
	// SignedBy, if the connection keeps one, is the last user to prove itself there. The limits on guessing skip its requests.
	SignedBy *atomic.Pointer[auth.Account]
}

// hasProved goes by the credentials, since a change of rules or a recovery replaces the account.
func (c Caller) hasProved(account *auth.Account) bool {
	if c.SignedBy == nil {
		return false
	}
	proved := c.SignedBy.Load()
	return proved != nil && proved.Credentials == account.Credentials
}

// admit tells a stranger nothing about which users exist, and one who has guessed too often nothing at all.
func (g *Guard) admit(c Caller, account *auth.Account, name string, knowsPassword bool) (*auth.Account, error) {
	right := account != nil && knowsPassword
	switch {
	case right && !account.Disabled && c.hasProved(account):
		return account, nil
	case !g.guesses.allow(c.From, name, right, time.Now()):
		return nil, auth.ErrTooManyGuesses
	case !right:
		return nil, errNoSuchUser(name)
	case account.Disabled:
		return nil, remoting.Errorf(remoting.NoPermission, "user %q is disabled", name)
	case c.SignedBy != nil:
		c.SignedBy.Store(account)
	}
	return account, nil
}

func errNoSuchUser(name string) error {
	return remoting.Errorf(remoting.NoPermission, "there is no user %.128q with that password", name)
}

// Authorize refuses unless the user may do one of the actions from that address.
func (g *Guard) Authorize(user *auth.Account, actions auth.Actions, on auth.Resource, from netip.Addr) error {
	if !g.cfg.AuthorizationEnabled || user.Allows(actions, on, from) {
		return nil
	}
	return remoting.Errorf(remoting.NoPermission, "user %q has no permission for %s on %.300q from %s", user.User, actions, on.String(), from)
}

// RequireSuper guards what no rule can allow, such as changing the users.
func RequireSuper(user *auth.Account) error {
	if user.Super {
		return nil
	}
	return remoting.Errorf(remoting.NoPermission, "user %q has no permission for this request, which is for Super users", user.User)
}
