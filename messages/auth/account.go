package auth

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Limits on an account.
const (
	MaxUserName = 128 // bytes
	MaxPassword = 256
	MaxRules    = 1024
	MaxSources  = 64 // of one rule
)

// Account is a user and its rules. One that has been shared never changes; an update replaces it.
type Account struct {
	Credentials
	Super    bool // may do anything
	Disabled bool
	Rules    []Rule // the first that matches decides
}

// Rule allows or denies actions on resources.
type Rule struct {
	Pattern  Pattern
	Actions  Actions
	Sources  []netip.Prefix // none for any address
	Deny     bool
	Fallback bool // of the Default policy, which counts only where no Custom rule matches
}

// Check refuses a name or a password that no account may have. Its error never holds the password.
func (c Credentials) Check() error {
	switch {
	case c.User == "" || len(c.User) > MaxUserName || strings.ContainsFunc(c.User, isBlankOrHidden):
		return invalid("a user's name has 1 to %d bytes and no spaces", MaxUserName)
	case strings.TrimSpace(c.Password) == "" || len(c.Password) > MaxPassword:
		return invalid("a password has 1 to %d bytes", MaxPassword)
	}
	return nil
}

// Allows tells whether the account may do any one of the actions from that address.
func (a *Account) Allows(actions Actions, on Resource, from netip.Addr) bool {
	if a.Super {
		return true
	}
	from = from.Unmap().WithZone("")
	for i := range a.Rules {
		rule := &a.Rules[i]
		if rule.Actions&actions != 0 && rule.Pattern.matches(on) && rule.appliesTo(from) {
			return !rule.Deny
		}
	}
	return false
}

func (r *Rule) appliesTo(from netip.Addr) bool {
	return len(r.Sources) == 0 || slices.ContainsFunc(r.Sources, func(p netip.Prefix) bool { return p.Contains(from) })
}

// Merge returns the rules with those added. A policy has one rule for each pattern, so a new one replaces it.
func Merge(rules, added []Rule) ([]Rule, error) {
	all := slices.Concat(rules, added)
	slices.Reverse(all)
	// No two patterns of one precision match the same resource, so Deny and Allow never tie.
	precedence := func(a, b Rule) int {
		return cmp.Or(compareBool(a.Fallback, b.Fallback), cmp.Compare(b.Pattern.precision(), a.Pattern.precision()),
			cmp.Compare(a.Pattern.Kind, b.Pattern.Kind), strings.Compare(a.Pattern.Name, b.Pattern.Name))
	}
	slices.SortStableFunc(all, precedence)
	if all = slices.CompactFunc(all, func(a, b Rule) bool { return precedence(a, b) == 0 }); len(all) > MaxRules {
		return nil, invalid("that would pass the limit of %d rules for one user; a prefix such as Topic:orders* covers many names", MaxRules)
	}
	return all, nil
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// DependsOnAddress tells whether it matters where the user's requests come from.
func (a *Account) DependsOnAddress() bool {
	return !a.Super && slices.ContainsFunc(a.Rules, func(r Rule) bool { return len(r.Sources) > 0 })
}
