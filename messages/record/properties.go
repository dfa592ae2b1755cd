package record

import (
	"bytes"
	"iter"
	"slices"
)

// MaxPropertiesSize is the most that clients can read back.
const MaxPropertiesSize = 32767

// Properties that every kind of message may have.
const (
	PropertyTags    = "TAGS"
	PropertyKeys    = "KEYS" // separated by spaces
	PropertyUniqKey = "UNIQ_KEY"
	PropertyCluster = "CLUSTER"
)

// PropertyShardingKey is shared by messages that must stay in order.
const PropertyShardingKey = "__SHARDINGKEY"

const (
	endOfName  = 1
	endOfValue = 2
)

// Properties are encoded pairs of name and value. There is no escaping, and the last terminator is optional.
type Properties []byte

// All yields the pairs in order, skipping any without a name or value, as clients do.
func (p Properties) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := []byte(p); len(rest) > 0; {
			pair := rest
			if end := bytes.IndexByte(rest, endOfValue); end >= 0 {
				pair, rest = rest[:end], rest[end+1:]
			} else {
				rest = nil
			}
			if i := bytes.IndexByte(pair, endOfName); i > 0 && i < len(pair)-1 && !yield(pair[:i], pair[i+1:]) {
				return
			}
		}
	}
}

// Get returns a property's value, or nil. The last of a repeated name counts, as it does for clients.
func (p Properties) Get(name string) (found []byte) {
	// Searching for the name passes over all other pairs at once.
	for at := 0; name != ""; at++ {
		i := bytes.Index(p[at:], []byte(name))
		if i < 0 {
			break
		}
		at += i
		if rest := p[at+len(name):]; (at == 0 || p[at-1] == endOfValue) && len(rest) > 1 && rest[0] == endOfName && rest[1] != endOfValue {
			found, _, _ = bytes.Cut(rest[1:], []byte{endOfValue})
		}
	}
	return found
}

// Add appends a pair, as the built-in append would.
func (p Properties) Add(name string, value []byte) Properties {
	if len(p) > 0 && p[len(p)-1] != endOfValue {
		p = append(p, endOfValue)
	}
	return append(append(append(append(p, name...), endOfName), value...), endOfValue)
}

// Without returns a copy that lacks the named properties.
func (p Properties) Without(names ...string) Properties {
	kept := make(Properties, 0, len(p)+64)
	for name, value := range p.All() {
		if !slices.Contains(names, string(name)) {
			kept = kept.Add(string(name), value)
		}
	}
	return kept
}

// With returns a copy in which a property has the value.
func (p Properties) With(name, value string) Properties {
	return p.Without(name).Add(name, []byte(value))
}
