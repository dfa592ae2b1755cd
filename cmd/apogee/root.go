package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := newParentCommand("apogee", "A message broker for RocketMQ's clients and tools",
		`  apogee serve     # a name server on 127.0.0.1:9876 and a broker, in one process
  apogee status    # the brokers and their alerts
  apogee send orders hello && apogee tail orders
  apogee bench     # how fast it is on this machine`)
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.Args = cobra.ArbitraryArgs // or cobra would word the suggestion itself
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
	addCobraCommands(root)
	return root
}

// addCobraCommands adds help and completion ahead of their time, to give them examples.
func addCobraCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  apogee help topic create"
		case "completion":
			cmd.Example = "  source <(apogee completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > apogee-completion." + shell.Name()
			}
		}
	}
}
