package settings

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Section is the keys of one area.
type Section struct {
	Title string
	Keys  []Key
}

// Sections is the table of keys. A feature adds its section here, and its fields to [Config].
func Sections() []Section {
	return []Section{
		listeningKeys(),
		identityKeys(),
		nameServerKeys(),
		storeKeys(),
		messageKeys(),
		popKeys(),
		grpcKeys(),
		liteKeys(),
		limitKeys(),
		diagnosticKeys(),
		accessKeys(),
		replicationKeys(),
		failoverKeys(),
		operationsKeys(),
		alertKeys(),
		absentFeatureKeys(),
	}
}

// Keys runs through the table in order.
func Keys() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for _, section := range Sections() {
			for _, key := range section.Keys {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// Printed lists the keys that describe a daemon started by the command.
func Printed(command Command) []Key {
	var keys []Key
	for key := range Keys() {
		key = key.in(command)
		if key.Commands&command != 0 && !key.IsGuard() {
			keys = append(keys, key)
		}
	}
	return keys
}

// Catalog finds keys by name, whatever their letter case and separators.
type Catalog struct {
	keys  map[string]Key    // by folded name and alias
	names map[string]string // those, and the keys without effect, as they are spelt

	switchGuards []Key
}

// NewCatalog indexes the keys as the command reads them.
func NewCatalog(command Command) Catalog {
	c := Catalog{keys: map[string]Key{}, names: map[string]string{}}
	for _, name := range inertNames() {
		c.names[fold(name)] = name
	}
	for key := range Keys() {
		if key.IsGuard() && key.Switch {
			c.switchGuards = append(c.switchGuards, key)
		}
		for _, name := range []string{key.Name, key.Alias} {
			if name != "" {
				c.keys[fold(name)], c.names[fold(name)] = key.in(command), name
			}
		}
	}
	return c
}

// Lookup finds a key of the table.
func (c Catalog) Lookup(name string) (Key, bool) {
	key, found := c.keys[fold(name)]
	return key, found
}

// Spelling returns the proper spelling of any accepted key, with or without effect.
func (c Catalog) Spelling(name string) (string, bool) {
	proper, found := c.names[fold(name)]
	return proper, found
}

// Names lists every accepted key, in no order.
func (c Catalog) Names() iter.Seq[string] { return maps.Values(c.names) }

// Nearest returns the accepted key that is most like name.
func (c Catalog) Nearest(name string) string {
	const longestCompared = 64
	name = fold(name)
	name = name[:min(len(name), longestCompared)]
	nearest, least := "", 0
	for _, candidate := range slices.Sorted(maps.Keys(c.names)) {
		if distance := levenshtein.ComputeDistance(name, candidate); nearest == "" || distance < least {
			nearest, least = c.names[candidate], distance
		}
	}
	return nearest
}

// fold makes listenPort, listen-port and LISTEN_PORT one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
