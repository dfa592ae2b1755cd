package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func newDLQCommand() *cobra.Command {
	cmd := newParentCommand("dlq", "List and redrive dead letters and abandoned transactions", `  apogee dlq list
  apogee dlq redrive billing`)
	t := addTargetFlags(cmd)
	cmd.AddCommand(newDLQListCommand(t), newDLQRedriveCommand(t))
	return cmd
}

// addSetAsideFlag gives cmd --transactions, and returns what tells from it and the arguments what is meant.
func addSetAsideFlag(cmd *cobra.Command) func(args []string) (admin.SetAside, error) {
	transactions := cmd.Flags().Bool("transactions", false, "Take the transactions that no check has decided, instead of a group's dead letters")
	return func(args []string) (admin.SetAside, error) {
		switch {
		case len(args) == 0:
			return admin.SetAside{Transactions: *transactions}, nil
		case *transactions:
			return admin.SetAside{}, errors.New("name a group or give --transactions, not both")
		}
		return admin.SetAside{Group: args[0]}, remoting.CheckGroupName(args[0])
	}
}

func newDLQListCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [GROUP]",
		Short: "Count each group's dead letters, or show those of one",
		Example: `  apogee dlq list
  apogee dlq list billing --max 100
  apogee dlq list --transactions`,
		Args: takes(0, 1), ValidArgsFunction: t.completeFirst((*admin.Client).GroupNames),
	}
	show, setAside := addJSONFlag(cmd), addSetAsideFlag(cmd)
	count := cmd.Flags().Uint16("max", 20, "Show this many of the oldest on each broker, up to 1024")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		of, err := setAside(args)
		if err != nil {
			return err
		}
		rows, err := c.DeadLetters(ctx, of, int(*count))
		if err != nil {
			return err
		}
		return show(rows, func(t *table) { printDeadLetters(t, rows) })
	})
	return cmd
}

func printDeadLetters(t *table, rows []admin.DeadLetters) {
	if len(rows) == 0 {
		t.line("No group has dead letters.")
		return
	}
	t.row("GROUP", "BROKER", "WAITING", "REDRIVE")
	var messages []remoting.DeadLetter
	for _, row := range rows {
		t.row(cmp.Or(row.Group, "(transactions)"), row.Broker, row.Waiting, describeRedrive(row.Redrive))
		messages = append(messages, row.Messages...)
	}
	if len(messages) > 0 {
		t.section("SET ASIDE", "TOPIC", "UNIQUE KEY", "TAG", "KEYS", "ATTEMPTS", "BYTES", "ID")
	}
	for _, m := range messages {
		t.row(moment(m.SetAside), m.Topic, m.UniqueKey, m.Tag, m.Keys, m.Attempts, m.BodySize, m.ID)
	}
}

func describeRedrive(r remoting.Redrive) string {
	switch {
	case r.Problem != "":
		return fmt.Sprintf("%d sent, %d left, held up: %s", r.Sent, r.Left, r.Problem)
	case r.Left > 0:
		return fmt.Sprintf("%d sent, %d left, at %d a second", r.Sent, r.Left, r.Rate)
	case r.Sent > 0:
		return fmt.Sprintf("%d sent", r.Sent)
	}
	return ""
}

func newDLQRedriveCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive GROUP",
		Short: "Give a group its dead letters again, each once",
		Long: `Give a group its dead letters again, each once. No other group sees them.

The brokers do the work, and go on after this command, a restart or a failover. With --transactions they ask the
producers about their abandoned transactions again.`,
		Example: `  apogee dlq redrive billing --max 1    # try one first
  apogee dlq redrive billing --rate 500
  apogee dlq redrive billing --stop
  apogee dlq redrive --transactions`,
		Args: takes(0, 1), ValidArgsFunction: t.completeFirst((*admin.Client).GroupNames),
	}
	show, setAside := addJSONFlag(cmd), addSetAsideFlag(cmd)
	rate := cmd.Flags().Int64("rate", remoting.DefaultRedriveRate, "Messages a second, on each broker")
	count := cmd.Flags().Int64("max", 0, "Send only this many of the oldest on each broker (default all)")
	detach := cmd.Flags().BoolP("detach", "d", false, "Do not wait for the end")
	stop := cmd.Flags().Bool("stop", false, "Stop the redrive that runs; a later one goes on from there")
	cmd.MarkFlagsMutuallyExclusive("stop", "rate")
	cmd.MarkFlagsMutuallyExclusive("stop", "max")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		of, err := setAside(args)
		var rows []admin.DeadLetters
		switch {
		case err != nil:
		case of == admin.SetAside{}:
			err = errors.New("name a group, or give --transactions; `apogee dlq list` shows the groups")
		case *count < 1 && cmd.Flags().Changed("max"):
			err = fmt.Errorf("--max is 1 or more, not %d", *count)
		case *stop:
			rows, err = c.StopRedrive(ctx, of)
		default:
			if rows, err = c.Redrive(ctx, of, *rate, *count); err == nil && !*detach {
				rows, err = followRedrive(ctx, c, of, rows, cmd.ErrOrStderr())
			}
		}
		if err != nil {
			return err
		}
		return show(rows, func(t *table) { printDeadLetters(t, rows) })
	})
	return cmd
}

// followRedrive waits for the end of a redrive, and outlasts a restart or a failover.
func followRedrive(ctx context.Context, c *admin.Client, of admin.SetAside, rows []admin.DeadLetters, progress io.Writer) ([]admin.DeadLetters, error) {
	const pollEvery, reportEvery, patience = 100 * time.Millisecond, 2 * time.Second, 30 * time.Second
	const goesOn = "the redrive goes on by itself, and `apogee dlq list` shows how far it is"
	for heard, reported := time.Now(), time.Now(); ; {
		var sent, left int64
		for _, row := range rows {
			if sent, left = sent+row.Redrive.Sent, left+row.Redrive.Left; row.Redrive.Problem != "" {
				return nil, fmt.Errorf("%s is held up: %s\nonce that is mended, %s", row.Broker, row.Redrive.Problem, goesOn)
			}
		}
		if left == 0 {
			return rows, nil
		}
		if time.Since(reported) >= reportEvery {
			note(progress, "%d sent, %d left", sent, left)
			reported = time.Now()
		}
		if !wait.For(ctx, pollEvery) {
			return nil, errors.New(goesOn)
		}
		now, err := c.DeadLetters(ctx, of, 0)
		if err == nil && len(now) < len(rows) {
			err = errors.New("a broker is no longer registered")
		}
		if err == nil {
			rows, heard = now, time.Now()
		} else if time.Since(heard) > patience {
			return nil, fmt.Errorf("%w\n%s", err, goesOn)
		}
	}
}
