package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func newGroupCreateCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create GROUP",
		Short:   "Create a group, for a broker that does not on first use or for other settings",
		Example: "  apogee group create billing --retries 3",
		Args:    takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	config, cluster, report := remoting.NewGroupConfig(""), addClusterFlag(cmd), addChangeReport(cmd, "Created group")
	cmd.Flags().Int32Var(&config.RetryMaxTimes, "retries", config.RetryMaxTimes, "How many `times` a message is retried, unless its consumer says")
	cmd.Flags().BoolVar(&config.ConsumeOrderly, "ordered", false, "Give gRPC consumers each message group in order")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		config.Name = args[0]
		brokers, err := c.CreateGroup(ctx, *cluster, config)
		return report(args[0], brokers, err)
	})
	return cmd
}

func newGroupResetCommand(t *target) *cobra.Command {
	cmd := t.aboutGroup(&cobra.Command{
		Use:   "reset GROUP --to TIME",
		Short: "Move a group back to consume messages again, or on to skip them",
		Example: `  apogee group reset billing --to 10m
  apogee group reset billing --topic orders --to '2026-05-04 13:00' --dry-run
  apogee group reset billing --to latest --yes`,
	})
	var reset admin.Reset
	confirm, show := addConfirmation(cmd), addJSONFlag(cmd)
	to := cmd.Flags().String("to", "", "The `time` to go on from: latest, "+pastForms)
	cmd.Flags().StringVar(&reset.Topic, "topic", "", "Only in the topic of this `name` (default all that the group consumes)")
	dryRun := cmd.Flags().Bool("dry-run", false, "Show the offsets, and change nothing")
	completeFlag(cmd, "to", oneOf("earliest", "latest"))
	completeFlag(cmd, "topic", t.complete((*admin.Client).TopicNames))
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) (err error) {
		if *to == "" {
			return errors.New("say where to with --to: latest, " + pastForms)
		}
		if reset.Group, reset.Time, reset.DryRun = args[0], admin.Latest, true; *to != "latest" {
			if reset.Time, err = parsePast(*to, time.Now()); err != nil {
				return err
			}
		}
		moves, err := c.Reset(ctx, reset)
		if err != nil {
			return err
		}
		if reset.DryRun = *dryRun; !reset.DryRun {
			if err := confirm(resetQuestion(reset.Group, moves)); err != nil {
				return err
			}
			if moves, err = c.Reset(ctx, reset); len(moves) == 0 {
				return err
			}
		}
		return cmp.Or(err, show(moves, func(t *table) {
			t.row("TOPIC", "BROKER", "QUEUE", "FROM", "TO")
			for _, move := range moves {
				t.row(move.Topic, move.Broker, move.QueueID, move.From, move.To)
			}
		}))
	})
	return cmd
}

func resetQuestion(group string, moves []admin.Move) string {
	var again, skipped int64
	for _, move := range moves {
		again, skipped = again+max(move.From-move.To, 0), skipped+max(move.To-move.From, 0)
	}
	return fmt.Sprintf("Group %s will consume %s again and skip %d. Go on?", group, counted(again, "message"), skipped)
}

func newGroupDeleteCommand(t *target) *cobra.Command {
	cmd := t.aboutGroup(&cobra.Command{
		Use: "delete GROUP", Short: "Delete a group with its offsets, retries and dead letters", Example: "  apogee group delete billing",
	})
	confirm, report := addConfirmation(cmd), addChangeReport(cmd, "Deleted group")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		group, err := c.Group(ctx, args[0])
		if err != nil {
			return err
		}
		if online := group.Activity.MemberCount; online > 0 {
			return fmt.Errorf("group %s has %s online, which would make it anew; stop them first (`apogee group describe` lists them)",
				args[0], counted(int64(online), "member"))
		}
		question := fmt.Sprintf("Delete group %s with its offsets, its retries and %s?", args[0], counted(group.Activity.DeadLetters, "dead letter"))
		if err := confirm(question); err != nil {
			return err
		}
		brokers, err := c.DeleteGroup(ctx, args[0])
		return report(args[0], brokers, err)
	})
	return cmd
}
