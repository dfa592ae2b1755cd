package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

func newBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR COPY",
		Short: "Copy a store, also that of a running broker, to a new or empty directory",
		Long: `Copy a store, also that of a running broker, to a new or empty directory.

Run it on the broker's machine. It only reads the store, and verifies the log as it goes.
The copy has all that was acknowledged before the command began, and starts as it is.`,
		Example: `  apogee store backup ~/.apogee/store ~/backups/monday
  apogee serve --storePathRootDir=~/backups/monday    # to restore, with the broker stopped`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			progress, finish := storeProgress(cmd.ErrOrStderr())
			size, err := storage.Backup(ctx, disk.OS{ReadOnly: true}, args[0], args[1], progress)
			if err = errors.Join(err, finish()); err != nil {
				return fmt.Errorf("no backup was made: %w", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copied %s of log to %s.\n", humanize.IBytes(uint64(size)), printable(args[1]))
			return err
		},
	}
}
