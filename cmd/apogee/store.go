package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
)

func storeCommands() []*cobra.Command {
	store := newParentCommand("store", "Back up, check or repair a broker's store",
		"  apogee store backup ~/.apogee/store ~/backups/monday\n  apogee store verify ~/backups/monday")
	store.AddCommand(newBackupCommand(), &cobra.Command{
		Use:     "verify DIR",
		Short:   "Read every file, and fail if any is damaged; changes nothing",
		Example: "  apogee store verify ~/.apogee/store",
		Args:    cobra.ExactArgs(1),
		RunE:    verifyStore,
	}, &cobra.Command{
		Use:     "repair DIR",
		Short:   "Keep all that is intact, set the damaged bytes aside, and list what is gone",
		Example: "  apogee store repair ~/.apogee/store",
		Args:    cobra.ExactArgs(1),
		RunE:    repairStore,
	})
	return []*cobra.Command{store}
}

func verifyStore(cmd *cobra.Command, args []string) error {
	report, err := examineStore(cmd, args[0], storage.Verify, disk.OS{ReadOnly: true})
	if err != nil || len(report.Damage) == 0 {
		return err
	}
	return fmt.Errorf("the store is damaged in %s; `apogee store repair` keeps all that is intact", english.Plural(len(report.Damage), "place", ""))
}

func repairStore(cmd *cobra.Command, args []string) error {
	report, err := examineStore(cmd, args[0], storage.Repair, disk.OS{})
	if err != nil || len(report.Damage) == 0 {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Repaired. The damaged bytes are in %s.\n", printable(storage.DamagedDir(args[0])))
	return err
}

func examineStore(cmd *cobra.Command, dir string, examine func(disk.FS, string, storage.Progress) (storage.Report, error), files disk.FS) (storage.Report, error) {
	if _, err := os.ReadDir(dir); err != nil { // locking would make it
		return storage.Report{}, err
	}
	lock, err := storage.Lock(dir)
	if err != nil {
		return storage.Report{}, err
	}
	progress, finish := storeProgress(cmd.ErrOrStderr())
	report, err := examine(files, dir, progress)
	if err = errors.Join(err, finish(), lock.Close()); err != nil {
		return report, err
	}
	return report, printStoreReport(cmd.OutOrStdout(), report)
}

func storeProgress(out io.Writer) (progress storage.Progress, finish func() error) {
	terminal, is := out.(*os.File)
	if !is || !term.IsTerminal(int(terminal.Fd())) {
		return progressLines(out), func() error { return nil }
	}
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(terminal), progressbar.OptionSetDescription("reading the log"),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func(done, total int64) {
		if bar.GetMax64() != total {
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
	}, bar.Finish
}

// progressLines suits a log file, and says nothing of a short job.
func progressLines(out io.Writer) storage.Progress {
	const interval = 10 * time.Second
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= interval {
			last = time.Now()
			_, _ = fmt.Fprintf(out, "read %s of %s of log\n", humanize.IBytes(uint64(done)), humanize.IBytes(uint64(total)))
		}
	}
}

func printStoreReport(out io.Writer, report storage.Report) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) } // Flush reports errors
	for _, d := range report.Damage {
		say("damage: file %s, byte %d: %s", printable(d.File), d.Byte, d.Cause)
	}
	if len(report.Gone) > 0 {
		say("\nTOPIC\tQUEUE\tFIRST OFFSET\tLAST OFFSET\tMESSAGES")
		for _, g := range report.Gone {
			fate := "gone"
			if g.Unsure {
				fate = "gone, if there were any"
			}
			say("%s\t%d\t%d\t%d\t%s", printable(g.Topic), g.QueueID, g.First, g.Last, fate)
		}
		say("")
	}
	for _, name := range report.GuessedTopics {
		say("The settings of topic %s are lost. A repair keeps its messages; check its queues and permissions.", printable(name))
	}
	for _, name := range report.GuessedGroups {
		say("The settings of group %s are lost. A repair gives it default ones.", printable(name))
	}
	if report.TablesInDoubt {
		say("No snapshot covers some of the damage, so changes to topics, groups, users and other tables may be lost with it.")
	}
	verdict := "no damage"
	if len(report.Damage) > 0 {
		verdict = "damage in " + english.Plural(len(report.Damage), "place", "")
	}
	say("%s of log, %s, %s.", humanize.IBytes(uint64(report.Bytes)), counted(report.Messages, "intact message"), verdict)
	return w.Flush()
}
