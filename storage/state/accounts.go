package state

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendPutAccount encodes an entry that makes an account, or, if replace is set, changes one that exists.
// It holds the password itself, which checking a signature needs.
func AppendPutAccount(dst []byte, account *auth.Account, replace bool) []byte {
	var w varint.Writer
	w.Int(boolInt(replace))
	saveAccount(&w, account)
	return entry.Append(dst, entry.PutAccount, 0, w)
}

// AppendDeleteAccount encodes an entry that removes a user and its rules.
func AppendDeleteAccount(dst []byte, name string) []byte {
	return entry.Append(dst, entry.DeleteAccount, 0, []byte(name))
}

// Accounts is the table of users and their rules. The accounts that it returns never change.
type Accounts struct {
	state   *State
	byName  map[string]*auth.Account
	version atomic.Uint64
}

func newAccounts(s *State) *Accounts { return &Accounts{state: s, byName: map[string]*auth.Account{}} }

// Version changes with the table, and takes no lock. Read it before the account that is to be kept under it.
func (a *Accounts) Version() uint64 { return a.version.Load() }

// Named returns an account, or nil.
func (a *Accounts) Named(name string) *auth.Account {
	a.state.mu.RLock()
	defer a.state.mu.RUnlock()
	return a.byName[name]
}

// All lists the accounts in no order.
func (a *Accounts) All() []*auth.Account {
	a.state.mu.RLock()
	defer a.state.mu.RUnlock()
	return slices.Collect(maps.Values(a.byName))
}

// Count counts the accounts.
func (a *Accounts) Count() int {
	a.state.mu.RLock()
	defer a.state.mu.RUnlock()
	return len(a.byName)
}

func (a *Accounts) kinds() []entry.Kind { return []entry.Kind{entry.PutAccount, entry.DeleteAccount} }

func (a *Accounts) apply(e entry.Stored) error {
	defer a.version.Add(1)
	if e.Kind() == entry.DeleteAccount {
		delete(a.byName, string(e.Payload()))
		return nil
	}
	r := varint.NewReader(e.Payload())
	replace := r.Int() != 0
	account, err := restoreAccount(r)
	if err == nil && (replace || a.byName[account.User] == nil) {
		a.byName[account.User] = account
	}
	return err
}

func (a *Accounts) save(w *varint.Writer) {
	for _, name := range slices.Sorted(maps.Keys(a.byName)) {
		saveAccount(w, a.byName[name])
	}
}

func (a *Accounts) restore(r *varint.Reader) error {
	for r.More() {
		account, err := restoreAccount(r)
		if err != nil {
			return err
		}
		a.byName[account.User] = account
	}
	return nil
}

func saveAccount(w *varint.Writer, a *auth.Account) {
	w.String(a.User)
	w.String(a.Password)
	w.Int(boolInt(a.Super), boolInt(a.Disabled))
	w.Len(len(a.Rules))
	for _, rule := range a.Rules {
		w.String(rule.Pattern.Name)
		w.Int(int64(rule.Pattern.Kind), boolInt(rule.Pattern.Prefix), int64(rule.Actions), boolInt(rule.Deny), boolInt(rule.Fallback))
		w.Len(len(rule.Sources))
		for _, source := range rule.Sources {
			w.String(source.String())
		}
	}
}

func restoreAccount(r *varint.Reader) (*auth.Account, error) {
	a := &auth.Account{User: r.Text(), Password: r.Text(), Super: r.Int() != 0, Disabled: r.Int() != 0}
	for range r.Len() {
		rule := auth.Rule{
			Pattern: auth.Pattern{Resource: auth.Resource{Name: r.Text(), Kind: auth.Kind(r.Int())}, Prefix: r.Int() != 0},
			Actions: auth.Actions(r.Int()), Deny: r.Int() != 0, Fallback: r.Int() != 0,
		}
		for range r.Len() {
			source, err := netip.ParsePrefix(r.Text())
			if err != nil {
				return nil, fmt.Errorf("a rule of user %q: %w", a.User, err)
			}
			rule.Sources = append(rule.Sources, source)
		}
		a.Rules = append(a.Rules, rule)
	}
	return a, r.Err()
}
