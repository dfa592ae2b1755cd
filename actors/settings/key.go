package settings

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Command is a way to run the daemon. Several may be joined with |.
type Command uint8

// The commands.
const (
	Serve Command = 1 << iota
	Namesrv
	Broker

	withBroker     = Serve | Broker
	withNameServer = Serve | Namesrv
	everyCommand   = Serve | Namesrv | Broker
)

// String gives the words that start the commands, such as "serve, broker".
func (c Command) String() string {
	var names []string
	for bit, name := range []string{"serve", "namesrv", "broker"} {
		if c&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Key is one row of the table.
type Key struct {
	Name      string
	Alias     string // another spelling that files use
	Default   string // as it would be written; empty when there is none, or it follows from other keys
	Doc       string
	Important bool // printed by -m
	Commands  Command
	Value
}

// Value ties a key to its field of [Config].
type Value struct {
	Allowed string
	Switch  bool // true or false, so its flag needs no value
	parse   func(c *Config, text string) error
	print   func(c *Config) string // nil for a guard
}

// errNotAllowed is the failure of a parser that has nothing to add to [Value.Allowed].
var errNotAllowed = errors.New("not allowed")

// IsGuard tells whether the key sets nothing, and only refuses values that Apogee would not honour.
func (k Key) IsGuard() bool { return k.print == nil }

// Get returns the key's value in a form that [Key.Set] reads back.
func (k Key) Get(c Config) string {
	if k.IsGuard() {
		return k.Default
	}
	return k.print(&c)
}

// Set parses text into c. It leaves c as it was when it fails.
func (k Key) Set(c *Config, text string) error {
	text = strings.TrimSpace(text)
	if strings.ContainsRune(text, utf8.RuneError) {
		return fmt.Errorf("%s: the value is not UTF-8; save it in that encoding", k.Name)
	}
	if strings.ContainsFunc(strings.ReplaceAll(text, "\t", " "), unicode.IsControl) {
		return fmt.Errorf(`%s: %.80q holds a control character; in a file, write a backslash as \\`, k.Name, text)
	}
	err := k.parse(c, text)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNotAllowed):
		return fmt.Errorf("%s cannot be %.80q; allowed: %s", k.Name, text, k.Allowed)
	default:
		return fmt.Errorf("%s: %w", k.Name, err)
	}
}

// EnvPrefix starts the name of every key's environment variable.
const EnvPrefix = "APOGEE_"
