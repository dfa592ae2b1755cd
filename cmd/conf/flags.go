package conf

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/apogee-mq/apogee/actors/settings"
)

// Flags are a command's flags for the keys.
type Flags struct{ given settings.Source }

// AddFlags gives cmd a flag for every accepted key. Help shows those that have an effect on it.
func AddFlags(cmd *cobra.Command, command settings.Command) *Flags {
	f, set, catalog := &Flags{}, cmd.Flags(), settings.NewCatalog(command)
	set.SortFlags = false
	set.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if proper, found := catalog.Spelling(name); found {
			name = proper
		}
		return pflag.NormalizedName(name)
	})
	for _, key := range settings.Printed(command) {
		f.add(set, key.Name, key)
	}
	for name := range catalog.Names() {
		if set.Lookup(name) == nil {
			key, found := catalog.Lookup(name)
			// The type of a key without effect is unknown, and it must not swallow the next flag as its value.
			key.Switch = key.Switch || !found
			f.add(set, name, key).Hidden = true
		}
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if unknown, is := errors.AsType[*pflag.NotExistError](err); is && unknown.GetSpecifiedShortnames() == "" {
			return fmt.Errorf("%w; the nearest key is --%s", err, catalog.Nearest(unknown.GetSpecifiedName()))
		}
		return err
	})
	return f
}

// Source is what the command line gave, in its order.
func (f *Flags) Source() settings.Source { return f.given }

func (f *Flags) add(set *pflag.FlagSet, name string, key settings.Key) *pflag.Flag {
	flag := &pflag.Flag{Name: name, Usage: key.Doc, DefValue: key.Default, Value: keyFlag{f, name, key.Switch}}
	if name == settings.KeyNamesrvAddr {
		flag.Shorthand = "n"
	}
	if key.Switch {
		flag.NoOptDefVal = "true"
	}
	set.AddFlag(flag)
	return flag
}

// keyFlag only collects text, so that a value is parsed in one place whatever its source.
type keyFlag struct {
	flags    *Flags
	name     string
	isSwitch bool
}

func (k keyFlag) Set(text string) error {
	k.flags.given = append(k.flags.given, settings.Assignment{Name: k.name, Text: text, Origin: "command line"})
	return nil
}

func (k keyFlag) String() string { return "" }

func (k keyFlag) Type() string {
	if k.isSwitch {
		return "bool"
	}
	return "value"
}
