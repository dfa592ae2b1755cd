package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

// runCommand runs a command line in this process.
func runCommand(args ...string) (stdout, stderr string, err error) {
	var out, log strings.Builder
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(&log)
	err = root.Execute()
	return out.String(), log.String(), err
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(newRootCommand())
}

func TestMisspeltCommandNamesTheNearest(t *testing.T) {
	for line, want := range map[string]string{"sned": "send", "store verfy": "store verify", "cluster stats": "cluster status"} {
		_, _, err := runCommand(strings.Fields(line)...)
		require.ErrorContains(t, err, "did you mean `apogee "+want+"`?")
	}
}
