package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/actors/ephemeral"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
)

// settingsFlags gives cmd -c and a flag for every key. The result loads the settings, and logs the warnings.
func settingsFlags(cmd *cobra.Command, command settings.Command) (load func(throwAway bool) (settings.Config, error)) {
	file := cmd.Flags().StringP("configFile", "c", "", "Read settings from a RocketMQ broker.conf or namesrv.conf `file`")
	flags := conf.AddFlags(cmd, command)
	return func(throwAway bool) (config settings.Config, err error) {
		var fromFile settings.Source
		if cmd.Flags().Changed("configFile") {
			if fromFile, err = conf.File(*file); err != nil {
				return config, fmt.Errorf("reading the file given with -c: %w", err)
			}
		}
		var warnings []string
		if environment := conf.Environment(slices.DeleteFunc(os.Environ(), isProtectionEntry), command); throwAway {
			config, warnings, err = ephemeral.Config(ephemeral.TempStore(), append(fromFile, environment...), flags.Source())
		} else {
			config, warnings, err = settings.Load(command, settings.SystemNetwork(), fromFile, environment, flags.Source())
		}
		log := newLogger(cmd.ErrOrStderr())
		for _, warning := range warnings {
			log.Warn().Msg(warning)
		}
		return config, err
	}
}
