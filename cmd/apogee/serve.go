package main

import (
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
)

func newServeCommand() *cobra.Command {
	return daemonCommand(settings.Serve, "Run a name server and a broker in one process",
		`  apogee serve
  apogee serve -c broker.conf --storePathRootDir=~/orders-store
  apogee serve --ephemeral
  apogee serve -m`)
}

func newNamesrvCommand() *cobra.Command {
	return daemonCommand(settings.Namesrv, "Run a name server alone",
		`  apogee namesrv
  apogee namesrv --listenPort=9877 --storePathRootDir=~/namesrv-2`)
}

func newBrokerCommand() *cobra.Command {
	return daemonCommand(settings.Broker, "Run a broker alone",
		`  apogee broker -c broker.conf
  apogee broker -n '127.0.0.1:9876;127.0.0.1:9877' --brokerName=broker-b`)
}

func daemonCommand(command settings.Command, short, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   command.String(),
		Short: short,
		Long: short + `.

Every key comes from a flag (--listenPort=1234), or else from a variable (APOGEE_LISTEN_PORT=1234),
or else from the file given with -c (listenPort=1234). Ctrl-C or SIGTERM finishes the work in
progress and stops; a second one stops at once.`,
		Example: example,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q; write a setting as --key=value, and a file as -c FILE", args[0])
			}
			return nil
		},
	}
	printAll := cmd.Flags().BoolP("printConfigItem", "p", false, "Print every setting and exit")
	printImportant := cmd.Flags().BoolP("printImportantConfig", "m", false, "Print the important settings and exit")
	var throwAway bool
	if command == settings.Serve {
		cmd.Flags().BoolVar(&throwAway, "ephemeral", false, "For tests: use free ports and a store that is deleted on exit, and print the addresses as JSON")
	}
	load := settingsFlags(cmd, command)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := load(throwAway)
		if err != nil {
			return err
		}
		if *printAll || *printImportant {
			return conf.Print(cmd.OutOrStdout(), config, command, !*printAll)
		}
		level, err := zerolog.ParseLevel(config.LogLevel)
		if err != nil {
			return err
		}
		log, release := newStartingLogger(cmd.ErrOrStderr())
		defer release()
		ready := func(d *daemon.Daemon) {
			announce(log, config, d)
			release()
		}
		limitHeadroom()
		if throwAway {
			return runEphemeral(config, cmd.OutOrStdout(), log.Level(level), ready)
		}
		return runDaemon(config, command, log.Level(level), ready)
	}
	return cmd
}
