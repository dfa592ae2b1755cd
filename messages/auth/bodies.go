package auth

import (
	"cmp"
	"net/netip"
	"strings"
)

// The words of the JSON bodies. They are read in any letter case.
const (
	TypeSuper      = "Super"
	TypeNormal     = "Normal"
	StatusEnabled  = "enable"
	StatusDisabled = "disable"
	PolicyCustom   = "Custom"
	PolicyDefault  = "Default"
	DecisionAllow  = "Allow"
	DecisionDeny   = "Deny"
	SubjectPrefix  = "User:"
)

// UserInfo is a user as tools see it, or a change to one, in which an empty field changes nothing.
type UserInfo struct {
	Name     string `json:"username"`
	Password string `json:"password,omitempty"`
	Type     string `json:"userType,omitempty"`
	Status   string `json:"userStatus,omitempty"`
}

// ACLInfo is a user's rules as tools see them.
type ACLInfo struct {
	Subject  string       `json:"subject"`
	Policies []PolicyInfo `json:"policies"`
}

// PolicyInfo is the rules of one policy.
type PolicyInfo struct {
	Type    string     `json:"policyType"`
	Entries []RuleInfo `json:"entries"`
}

// RuleInfo is one rule.
type RuleInfo struct {
	Resource string   `json:"resource"`
	Actions  []string `json:"actions"`
	Sources  []string `json:"sourceIps,omitempty"`
	Decision string   `json:"decision"`
}

// Info leaves the password out.
func (a *Account) Info() UserInfo {
	return UserInfo{Name: a.User, Type: word(a.Super, TypeSuper, TypeNormal), Status: word(a.Disabled, StatusDisabled, StatusEnabled)}
}

// Change applies what info sets.
func (a *Account) Change(info UserInfo) (err error) {
	a.Password = cmp.Or(info.Password, a.Password)
	if a.Super, err = choose("a user's type", info.Type, TypeSuper, TypeNormal, a.Super); err != nil {
		return err
	}
	if a.Disabled, err = choose("a user's status", info.Status, StatusDisabled, StatusEnabled, a.Disabled); err != nil {
		return err
	}
	return a.Check()
}

// ParseSubject returns the name in User:NAME.
func ParseSubject(subject string) (string, error) {
	kind, name, _ := strings.Cut(subject, ":")
	if !strings.EqualFold(kind+":", SubjectPrefix) || name == "" {
		return "", invalid("%.80q is not a subject; write User:NAME", subject)
	}
	return name, nil
}

// IsFallback reads a policy's type, which is Custom if empty.
func IsFallback(policyType string) (bool, error) {
	return choose("a policy's type", policyType, PolicyDefault, PolicyCustom, false)
}

// NewACLInfo describes a user's rules, which must be in an account's order.
func NewACLInfo(user string, rules []Rule) ACLInfo {
	info := ACLInfo{Subject: SubjectPrefix + user, Policies: []PolicyInfo{}}
	for i, rule := range rules {
		if i == 0 || rule.Fallback != rules[i-1].Fallback {
			info.Policies = append(info.Policies, PolicyInfo{Type: word(rule.Fallback, PolicyDefault, PolicyCustom)})
		}
		entry := RuleInfo{Resource: rule.Pattern.String(), Actions: rule.Actions.Names(), Decision: word(rule.Deny, DecisionDeny, DecisionAllow)}
		for _, source := range rule.Sources {
			entry.Sources = append(entry.Sources, word(source.IsSingleIP(), source.Addr().String(), source.String()))
		}
		policy := &info.Policies[len(info.Policies)-1]
		policy.Entries = append(policy.Entries, entry)
	}
	return info
}

// Rules reads the policies, and refuses all of them for one word that it does not know.
func (info ACLInfo) Rules() (rules []Rule, err error) {
	for _, policy := range info.Policies {
		fallback, err := IsFallback(policy.Type)
		if err != nil {
			return nil, err
		}
		for _, entry := range policy.Entries {
			rule, err := entry.parse()
			if err != nil {
				return nil, err
			}
			rule.Fallback = fallback
			rules = append(rules, rule)
		}
	}
	if len(rules) == 0 {
		return nil, invalid("the request holds no rule")
	}
	return rules, nil
}

func (info RuleInfo) parse() (rule Rule, err error) {
	if rule.Pattern, err = ParsePattern(info.Resource); err != nil {
		return rule, err
	}
	if rule.Actions, err = ParseActions(info.Actions); err != nil {
		return rule, err
	}
	if len(info.Sources) > MaxSources {
		return rule, invalid("a rule has up to %d source addresses, not %d", MaxSources, len(info.Sources))
	}
	for _, text := range info.Sources {
		source, err := parseSource(strings.TrimSpace(text))
		if err != nil {
			return rule, invalid("%.80q is neither an IP address nor a range such as 192.0.2.0/24", text)
		}
		rule.Sources = append(rule.Sources, source)
	}
	if strings.TrimSpace(info.Decision) == "" {
		return rule, invalid("a rule needs a decision, Allow or Deny")
	}
	rule.Deny, err = choose("a decision", info.Decision, DecisionDeny, DecisionAllow, true)
	return rule, err
}

func parseSource(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	const mappedBits = 96
	source, err := netip.ParsePrefix(text)
	if source = source.Masked(); source.Addr().Is4In6() { // clients' addresses are compared as IPv4
		source = netip.PrefixFrom(source.Addr().Unmap(), source.Bits()-mappedBits)
	}
	return source, err
}

func word(is bool, yes, no string) string {
	if is {
		return yes
	}
	return no
}

func choose(what, text, yes, no string, absent bool) (bool, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return absent, nil
	case strings.EqualFold(text, yes), strings.EqualFold(text, no):
		return strings.EqualFold(text, yes), nil
	}
	return false, invalid("%s is %s or %s, not %.40q", what, no, yes, text)
}
