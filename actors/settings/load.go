package settings

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Assignment is a key and its value as the user wrote them.
type Assignment struct {
	Name, Text string
	Origin     string // the file, flag or variable, for messages
}

// Source is the assignments of one file, the environment or the command line.
type Source []Assignment

// Default is the configuration of `apogee serve` with nothing set. Without a home directory its
// StorePathRootDir is empty. To move the store, use [DefaultIn], which moves KVConfigPath too.
func Default() Config {
	var c Config
	for key := range Keys() {
		if key.Default != "" {
			_ = key.Set(&c, key.Default) // only the home directory can fail, and Load reports that
		}
	}
	c.BrokerIP1 = c.BindAddress
	c.KVConfigPath = kvConfigIn(c.StorePathRootDir)
	return c
}

// DefaultIn is [Default] with all files under root.
func DefaultIn(root string) Config {
	c := Default()
	c.StorePathRootDir, c.KVConfigPath = root, kvConfigIn(root)
	return c
}

func kvConfigIn(root string) string { return filepath.Join(root, "namesrv", "kvConfig.json") }

// Load builds and checks a command's configuration. A later source overrides an earlier one.
// The error lists every bad value; the warnings are for the user either way.
func Load(command Command, network Network, sources ...Source) (config Config, warnings []string, err error) {
	l := loader{command: command, catalog: NewCatalog(command), chosen: map[string]entry{}, inert: map[string]entry{}}
	for _, source := range sources {
		l.choose(source)
	}
	l.apply()
	if len(l.failures) == 0 {
		l.settle(network)
	}
	if l.unknown > mostUnknownNamed {
		l.warn("%d more keys are unknown", l.unknown-mostUnknownNamed)
	}
	if len(l.inert) > 0 {
		l.warn("these keys have no effect on apogee %s: %s", command, strings.Join(slices.Sorted(maps.Keys(l.inert)), ", "))
	}
	return l.config, l.warnings, errors.Join(l.failures...)
}

// mostUnknownNamed keeps the report short and quick when the file is not a configuration at all.
const mostUnknownNamed = 20

type entry struct{ text, origin string }

type loader struct {
	command Command
	catalog Catalog
	chosen  map[string]entry // the value that counts, by the key's name
	inert   map[string]entry // likewise, for keys without effect on this command
	unknown int

	config   Config
	warnings []string
	failures []error
}

func (l *loader) warn(format string, args ...any) {
	l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
}

func (l *loader) fail(e entry, err error) {
	l.failures = append(l.failures, fmt.Errorf("%s: %w", e.origin, err))
}

func (l *loader) choose(source Source) {
	for _, a := range source {
		e := entry{strings.TrimSpace(a.Text), a.Origin}
		if key, found := l.catalog.Lookup(a.Name); found && key.Commands&l.command != 0 {
			l.chosen[key.Name] = e
		} else if name, found := l.catalog.Spelling(a.Name); found {
			l.inert[name] = e
		} else {
			l.reportUnknown(a.Name, e)
		}
	}
	// A source that gives both ports was written for serve too, and there listenPort is the broker's.
	if e, found := l.inert[keyNamesrvListenPort]; found && l.command == Namesrv {
		l.chosen[keyListenPort] = e
		delete(l.inert, keyNamesrvListenPort)
	}
}

func (l *loader) reportUnknown(name string, e entry) {
	if key, found := l.misspeltGuard(name); found {
		if err := key.Set(&l.config, e.text); err != nil {
			l.fail(e, fmt.Errorf("%q looks like %w", name, err))
			return
		}
	}
	if l.unknown++; l.unknown <= mostUnknownNamed {
		l.warn("%s: unknown key %.80q is ignored; the nearest is %s", e.origin, name, l.catalog.Nearest(name))
	}
}

// misspeltGuard finds the likes of aclEnabled, whose writer believes the broker protected.
func (l *loader) misspeltGuard(name string) (Key, bool) {
	const slips = 2
	name = fold(name)
	for _, key := range l.catalog.switchGuards {
		proper := fold(key.Name)
		if len(name) <= len(proper)+slips && levenshtein.ComputeDistance(name, proper) <= slips {
			return key, true
		}
	}
	return Key{}, false
}

func (l *loader) apply() {
	for key := range Keys() {
		key = key.in(l.command)
		e, given := l.chosen[key.Name]
		if !given {
			e = entry{key.Default, "default"}
		}
		if e.text == "" && key.Default == "" {
			continue
		}
		if err := key.Set(&l.config, e.text); err != nil {
			l.fail(e, err)
		}
	}
}

// settle fills in what follows from other keys, and checks the keys against each other.
func (l *loader) settle(network Network) {
	c := &l.config
	if c.KVConfigPath == "" {
		c.KVConfigPath = kvConfigIn(c.StorePathRootDir)
	}
	l.check(keyBindAddress, checkExposure(c))
	if l.command == Namesrv {
		_, portGiven := l.chosen[keyListenPort]
		l.check(keyPeers, settleFailover(c, l.command, portGiven, network))
		return
	}
	if l.command == Broker && len(c.NamesrvAddr)+len(c.Peers) == 0 {
		c.NamesrvAddr = []string{DefaultNameServer}
	}
	_, bindGiven := l.chosen[keyBindAddress]
	l.check("brokerIP1", settleBrokerAddress(c, bindGiven, network))
	_, portGiven := l.chosen[keyNamesrvListenPort]
	l.check(keyPeers, settleFailover(c, l.command, portGiven, network))
	l.check(keyListenPort, checkPorts(c, l.command))
	l.checkStorePaths()
}

// check records a failure, with the place where the key to blame was set.
func (l *loader) check(name string, err error) {
	if e, given := l.chosen[name]; given && err != nil {
		l.fail(e, err)
	} else if err != nil {
		l.failures = append(l.failures, err)
	}
}
