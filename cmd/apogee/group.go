package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

func newGroupCommand() *cobra.Command {
	cmd := newParentCommand("group", "List, describe, create, reset and delete consumer groups", `  apogee group describe billing
  apogee group reset billing --to 10m`)
	t := addTargetFlags(cmd)
	cmd.AddCommand(
		newGroupListCommand(t),
		newGroupDescribeCommand(t),
		newGroupCreateCommand(t),
		newGroupResetCommand(t),
		newGroupDeleteCommand(t),
	)
	return cmd
}

// aboutGroup gives cmd the name of a group as its one argument.
func (t *target) aboutGroup(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 1), t.completeFirst((*admin.Client).GroupNames)
	return cmd
}

func newGroupListCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "list [TEXT]", Short: "List the groups, or those with TEXT in their names", Example: "  apogee group list"}
	selection, show := addSelection(cmd, "the groups that RocketMQ's tools use"), addJSONFlag(cmd)
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		page, err := c.Groups(ctx, selection(args))
		if err != nil {
			return err
		}
		return show(page.Items, func(t *table) {
			t.row("GROUP", "STATE", "MEMBERS", "LAG", "OLDEST", "OUT/S", "DEAD LETTERS", "TOPICS")
			for _, group := range page.Items {
				if a := group.Activity; a == nil {
					t.row(group.Name, "", "", "", "", "", "", "")
				} else {
					t.row(group.Name, groupState(a), a.MemberCount, a.Lag, span(a.LagMillis), rate(a.OutRate), a.DeadLetters, strings.Join(a.Topics, " "))
				}
			}
		})
	})
	return cmd
}

func groupState(a *admin.Activity) string {
	switch {
	case a.Mismatch != nil:
		return "mismatched"
	case a.Broadcast:
		return "broadcasting"
	case a.MemberCount > 0:
		return "online"
	}
	return "offline"
}

func newGroupDescribeCommand(t *target) *cobra.Command {
	cmd := t.aboutGroup(&cobra.Command{
		Use: "describe GROUP", Short: "Show a group's members, subscriptions and lag in each queue", Example: "  apogee group describe billing",
	})
	show := addJSONFlag(cmd)
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		group, err := c.Group(ctx, args[0])
		if err != nil {
			return err
		}
		return show(group, func(t *table) { printGroup(t, group) })
	})
	return cmd
}

func printGroup(t *table, group admin.GroupDetail) {
	a := group.Activity
	t.row("Group", group.Name)
	t.row("State", groupState(a))
	t.row("Lag", a.Lag)
	t.row("Oldest", span(a.LagMillis))
	t.row("Out/s", rate(a.OutRate))
	t.row("Dead letters", a.DeadLetters)
	t.row("Max retries", group.MaxRetries)
	if m := a.Mismatch; m != nil {
		t.line("")
		t.line("Members subscribe differently to %s, so each misses messages. Give them one subscription, or a group each.", m.Topic)
		t.row("  "+m.Clients[0], m.Expressions[0])
		t.row("  "+m.Clients[1], m.Expressions[1])
	}
	if len(group.Members) > 0 {
		t.section("MEMBER", "ADDRESS", "LANGUAGE")
		for _, m := range group.Members {
			t.row(m.ClientID, m.Addr, m.Language)
		}
		t.section("SUBSCRIBED TO", "FILTER", "EXPRESSION")
		for _, s := range group.Subscriptions {
			t.row(s.Topic, s.Type, s.Expression)
		}
	}
	if len(group.Queues) > 0 {
		t.section("TOPIC", "BROKER", "QUEUE", "OFFSET", "MAX OFFSET", "LAG", "IN FLIGHT")
	}
	for _, q := range group.Queues {
		t.row(q.Topic, q.Broker, q.QueueID, q.Offset, q.End, q.Lag, q.InFlight)
	}
}
