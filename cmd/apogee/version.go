package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  apogee version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "apogee version", version())
			return err
		},
	}
}

// version is the tag or commit that the Go tool recorded in the binary.
func version() string {
	release := "(devel)"
	if info, found := debug.ReadBuildInfo(); found && info.Main.Version != "" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
