package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "apogee",
		Short: "A message broker for RocketMQ's clients and tools",
		Example: `  apogee serve     # a name server on 127.0.0.1:9876 and a broker, in one process
  apogee status    # the brokers and their alerts
  apogee send orders hello && apogee tail orders
  apogee bench     # how fast it is on this machine`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newServeCommand(),
		newNamesrvCommand(),
		newBrokerCommand(),
		newImportCommand(),
		newBenchCommand(),
		newActorsCommand(),
		newVersionCommand(),
	)
	root.AddCommand(storeCommands()...)
	root.AddCommand(clusterCommands()...)
	root.AddCommand(operatorCommands()...)
	root.AddCommand(accessCommands()...)
	return root
}
