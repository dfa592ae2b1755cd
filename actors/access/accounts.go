package access

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxUsers bounds the stored accounts.
const MaxUsers = 10_000

// Accounts changes users and their rules, one change at a time, and returns once it is in the log.
// It does not ask who wants the change: front ends call [RequireSuper] first.
type Accounts struct {
	guard *Guard
	mu    sync.Mutex
}

// NewAccounts needs a guard that has a journal. A broker has one Accounts.
func NewAccounts(g *Guard) *Accounts { return &Accounts{guard: g} }

// Named returns a user, or an error with the status [remoting.UserNotExist].
func (a *Accounts) Named(name string) (*auth.Account, error) {
	if account := a.guard.Account(name); account != nil {
		return account, nil
	}
	return nil, remoting.Errorf(remoting.UserNotExist, "there is no user %.128q", name)
}

// All lists the users by name, the configured ones too.
func (a *Accounts) All() []*auth.Account {
	g := a.guard
	all := slices.Concat([]*auth.Account{g.inner}, g.table().All(), []*auth.Account{g.initial})
	all = slices.DeleteFunc(all, func(account *auth.Account) bool { return account == nil })
	slices.SortStableFunc(all, func(a, b *auth.Account) int { return strings.Compare(a.User, b.User) })
	return slices.CompactFunc(all, func(a, b *auth.Account) bool { return a.User == b.User })
}

// Create makes a user, Normal and enabled unless info says otherwise.
func (a *Accounts) Create(info auth.UserInfo) error {
	if info.Password == "" {
		return remoting.Errorf(remoting.InvalidParameter, "a new user needs a password; no listing holds one, so a user cannot be copied")
	}
	account := &auth.Account{User: info.Name}
	if err := account.Change(info); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.guard.Account(info.Name) != nil:
		return remoting.Errorf(remoting.InvalidParameter, "user %q exists already", info.Name)
	case a.guard.table().Count() >= MaxUsers:
		return remoting.Errorf(remoting.InvalidParameter, "that would pass the limit of %d users", MaxUsers)
	}
	return a.guard.journal.Commit(state.AppendPutAccount(nil, account, false))
}

// Update changes what info sets.
func (a *Accounts) Update(info auth.UserInfo) error {
	return a.change(info.Name, func(account *auth.Account) error { return account.Change(info) })
}

// Delete removes a user and its rules. One that does not exist is no error.
func (a *Accounts) Delete(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	account := a.guard.Account(name)
	switch {
	case account == nil:
		return nil
	case is(a.guard.initial, name):
		return remoting.Errorf(remoting.InvalidParameter, "initAuthenticationUser would make user %q again; disable it, or remove that key first", name)
	}
	if err := cmp.Or(a.checkStored(name), a.checkSuperRemains(account, &auth.Account{})); err != nil {
		return err
	}
	return a.guard.journal.Commit(state.AppendDeleteAccount(nil, name))
}

// Grant adds rules to a user. Each replaces the one that its policy has for the same resource.
func (a *Accounts) Grant(name string, rules []auth.Rule) error {
	return a.change(name, func(account *auth.Account) (err error) {
		account.Rules, err = auth.Merge(account.Rules, rules)
		return err
	})
}

// Revoke removes the rules that match. If none does, the error's status is [remoting.PolicyNotExist].
func (a *Accounts) Revoke(name string, match func(auth.Rule) bool) error {
	return a.change(name, func(account *auth.Account) error {
		if !slices.ContainsFunc(account.Rules, match) {
			return remoting.Errorf(remoting.PolicyNotExist, "user %q has no such rule", name)
		}
		account.Rules = slices.DeleteFunc(slices.Clone(account.Rules), match)
		return nil
	})
}

func (a *Accounts) change(name string, edit func(*auth.Account) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	before, err := a.Named(name)
	if err != nil {
		return err
	}
	after := *before
	if err := cmp.Or(a.checkStored(name), edit(&after), a.checkSuperRemains(before, &after)); err != nil {
		return err
	}
	return a.guard.journal.Commit(state.AppendPutAccount(nil, &after, true))
}

func (a *Accounts) checkStored(name string) error {
	if is(a.guard.inner, name) {
		return remoting.Errorf(remoting.InvalidParameter, "user %q is set by innerClientAuthenticationCredentials; change it there", name)
	}
	return nil
}

func (a *Accounts) checkSuperRemains(before, after *auth.Account) error {
	governs := func(account *auth.Account) bool { return account.Super && !account.Disabled }
	another := func(account *auth.Account) bool { return governs(account) && account.User != before.User }
	if a.guard.Enabled() && governs(before) && !governs(after) && !slices.ContainsFunc(a.All(), another) {
		return remoting.Errorf(remoting.InvalidParameter, "user %q is the last Super user; make another one first", before.User)
	}
	return nil
}
