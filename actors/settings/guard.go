package settings

import (
	"cmp"
	"fmt"
)

// guard is a key of RocketMQ that can ask for something that Apogee lacks. Ignoring it would leave
// the user relying on what is not there, so only the harmless values pass, the default first.
// Its error leaves the value out, since some hold passwords.
func guard(name, asksFor string, harmless ...string) Key {
	allowed := join(harmless, ", ", func(word string) string { return cmp.Or(word, "empty") })
	return Key{
		Name: name, Default: harmless[0], Doc: asksFor, Commands: everyCommand,
		Value: Value{
			Allowed: allowed,
			Switch:  harmless[0] == "false" || harmless[0] == "true",
			parse: func(_ *Config, text string) error {
				if _, err := pick(harmless, text); err != nil && text != "" {
					return fmt.Errorf("this value asks for %s, which Apogee does not give; to run without it, remove the key (allowed: %s)", asksFor, allowed)
				}
				return nil
			},
		},
	}
}
