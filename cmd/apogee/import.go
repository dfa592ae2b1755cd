package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/apogee-mq/apogee/actors/migrate"
	"github.com/apogee-mq/apogee/actors/settings"
)

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import --from ROCKETMQ_STORE",
		Short: "Turn a stopped RocketMQ broker's store into an Apogee store",
		Long: `Turn the store of a stopped RocketMQ 4.9 or 5.x broker into an Apogee store.

The source is only read. The new store goes to storePathRootDir, which must be new or empty.
Give the settings that you will give to apogee serve; every one of its flags is accepted.`,
		Example: `  apogee import --from ~/store
  apogee import --from ~/store -c broker.conf --storePathRootDir=~/apogee-store`,
		Args: cobra.NoArgs,
	}
	var o migrate.Options
	load := settingsFlags(cmd, settings.Serve)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "configFile" && flag.Name != "storePathRootDir" })
	cmd.Flags().StringVar(&o.From, "from", "", "RocketMQ's storePathRootDir `directory`")
	cmd.Flags().StringSliceVar(&o.LogDirs, "from-commitlog", nil, "RocketMQ's storePathCommitLog `directories`, if it had its log elsewhere")
	_ = cmd.MarkFlagRequired("from") // it exists

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := load(false)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		progress, finish := storeProgress(cmd.ErrOrStderr())
		o.Config, o.Progress = &config, progress
		report, err := migrate.Import(ctx, o)
		if err = errors.Join(err, finish()); err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		return printImportReport(cmd.OutOrStdout(), report, config.StorePathRootDir)
	}
	return cmd
}

// interruptible lets the first signal end a job in good order. The second ends the process.
func interruptible(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func printImportReport(out io.Writer, r migrate.Report, dir string) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Imported into %s:\n", printable(dir))
	for _, row := range []struct {
		count int64
		noun  string
	}{
		{r.Messages, "message"}, {r.Topics, "topic"}, {r.Groups, "group"}, {r.Offsets, "consumer offset"},
		{r.Timers, "pending delay"}, {r.Transactions, "undecided transaction"}, {r.Unacked, "unacked message"},
	} {
		fmt.Fprintf(&text, "%15s %s\n", humanize.Comma(row.count), english.PluralWord(int(row.count), row.noun, ""))
	}
	if r.Unclean {
		text.WriteString("RocketMQ did not finish its shutdown. Consumers go on from the offsets that it last saved, as they would there.\n")
	}
	if len(r.LeftOut) == 0 {
		text.WriteString("Nothing was left out.\n")
	} else {
		text.WriteString("Not carried over:\n")
	}
	for _, line := range r.LeftOut {
		fmt.Fprintf(&text, "  - %s\n", printable(line))
	}
	_, err := io.WriteString(out, text.String())
	return err
}
