package auth

import (
	"slices"
	"strings"
	"unicode"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Actions is a set of things to do with a resource. The numbers are part of the store's format.
type Actions uint8

// The actions.
const (
	Pub Actions = 1 << iota
	Sub
	Create
	Update
	Delete
	Get
	List
	All Actions = 1<<iota - 1
)

var actionNames = [...]string{"Pub", "Sub", "Create", "Update", "Delete", "Get", "List"}

// ParseActions reads names in any letter case.
func ParseActions(names []string) (actions Actions, err error) {
	for _, name := range names {
		name = strings.TrimSpace(name)
		if bit := indexFold(actionNames[:], name); bit >= 0 {
			actions |= 1 << bit
		} else if strings.EqualFold(name, "All") {
			actions = All
		} else {
			return 0, invalid("there is no action %.40q; use %s or All", name, strings.Join(actionNames[:], ", "))
		}
	}
	if actions == 0 {
		return 0, invalid("a rule needs at least one action")
	}
	return actions, nil
}

// Names lists the actions.
func (a Actions) Names() (names []string) {
	if a == All {
		return []string{"All"}
	}
	for bit, name := range actionNames {
		if a&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// String words the actions as alternatives.
func (a Actions) String() string { return strings.Join(a.Names(), " or ") }

// Kind is a type of resource. The numbers are part of the store's format.
type Kind uint8

// The kinds.
const (
	anyKind Kind = iota
	Cluster
	Namespace
	Topic
	Group
)

var kindNames = [...]string{"*", "Cluster", "Namespace", "Topic", "Group"}

// Resource is something to be acted on. Without a name it is all of its kind, which only a rule for all of them allows.
type Resource struct {
	Kind Kind
	Name string
}

// OfTopic is the resource that guards a topic. A retry topic counts as its group.
func OfTopic(name string) Resource {
	if group, isRetry := strings.CutPrefix(name, remoting.RetryPrefix); isRetry {
		return Resource{Group, group}
	}
	return Resource{Topic, name}
}

func (r Resource) String() string { return Pattern{r, r.Name == ""}.String() }

// Pattern is the resources that a rule is about.
type Pattern struct {
	Resource
	Prefix bool // Name is only how theirs start
}

// ParsePattern reads Topic:orders, Topic:orders*, Topic:* or *.
func ParsePattern(text string) (Pattern, error) {
	if text = strings.TrimSpace(text); text == "*" {
		return Pattern{Prefix: true}, nil
	}
	kindName, name, _ := strings.Cut(text, ":")
	name, isPrefix := strings.CutSuffix(strings.TrimSpace(name), "*")
	kind := indexFold(kindNames[:], strings.TrimSpace(kindName))
	switch {
	case kind <= 0 || name == "" && !isPrefix:
		return Pattern{}, invalid("%.80q is not a resource; write Topic:NAME, Group:NAME, Cluster:NAME or *", text)
	case len(name) > remoting.MaxRetryTopicName || strings.Contains(name, "*") || strings.ContainsFunc(name, isBlankOrHidden):
		return Pattern{}, invalid("resource %.80q: a name has up to %d bytes and no spaces, and * may only end it", text, remoting.MaxRetryTopicName)
	case Kind(kind) == Topic && strings.HasPrefix(name, remoting.RetryPrefix):
		return Pattern{}, invalid("resource %.80q: a retry topic counts as its group, so name the group", text)
	}
	return Pattern{Resource{Kind(kind), name}, isPrefix}, nil
}

func (p Pattern) String() string {
	switch {
	case p.Kind == anyKind:
		return "*"
	case p.Prefix:
		return kindNames[p.Kind] + ":" + p.Name + "*"
	}
	return kindNames[p.Kind] + ":" + p.Name
}

func (p Pattern) matches(r Resource) bool {
	return p.Kind == anyKind || p.Kind == r.Kind && (p.Name == r.Name || p.Prefix && strings.HasPrefix(r.Name, p.Name))
}

// precision ranks the patterns that match one resource: its name, the longest prefix, all of its kind, everything.
func (p Pattern) precision() int {
	switch {
	case p.Kind == anyKind:
		return -1
	case p.Prefix:
		return len(p.Name)
	}
	return remoting.MaxRetryTopicName + 1
}

func indexFold(words []string, word string) int {
	return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

func isBlankOrHidden(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }

func invalid(format string, args ...any) error {
	return remoting.Errorf(remoting.InvalidParameter, format, args...)
}
