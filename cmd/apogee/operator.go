package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

func operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		newStatusCommand(), newTopicCommand(), newGroupCommand(), newDLQCommand(), newSendCommand(), newTailCommand(), newMessageCommand(),
	}
}

// newParentCommand only holds others. A misspelt one is an error, so that a script does not take the help for success.
func newParentCommand(use, short, example string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: example, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("there is no command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), similar[0])
			}
			return fmt.Errorf("there is no command %q; `%s --help` lists them", args[0], cmd.CommandPath())
		},
	}
}

// takes checks the number of arguments, and shows the usage if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
			return fmt.Errorf("the usage is `%s`, as in `%s`", cmd.UseLine(), example)
		}
		return nil
	}
}

// addSelection makes cmd a listing, which takes a part of a name and --all.
func addSelection(cmd *cobra.Command, internal string) func(args []string) admin.Selection {
	cmd.Args, cmd.ValidArgsFunction = takes(0, 1), cobra.NoFileCompletions
	all := cmd.Flags().BoolP("all", "a", false, "Also list "+internal)
	return func(args []string) admin.Selection {
		return admin.Selection{Containing: strings.Join(args, ""), All: *all}
	}
}

// addClusterFlag is for a command that creates something.
func addClusterFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("cluster", "", "Create it on the brokers of this cluster, by `name`, if there are several")
}

// addChangeReport gives cmd --json, and returns what says which brokers have made a change, even if others failed.
func addChangeReport(cmd *cobra.Command, done string) func(name string, brokers []string, err error) error {
	show := addJSONFlag(cmd)
	return func(name string, brokers []string, failure error) error {
		if len(brokers) == 0 {
			return failure
		}
		err := show(map[string]any{"name": name, "brokers": brokers}, func(t *table) {
			t.line("%s %s on %s.", done, name, strings.Join(brokers, ", "))
		})
		if failure != nil {
			return failure
		}
		return err
	}
}

// note tells a person something that is no part of the output.
func note(to io.Writer, format string, args ...any) {
	fmt.Fprintln(to, printable(fmt.Sprintf(format, args...)))
}
