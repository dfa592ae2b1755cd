package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

func newTopicCommand() *cobra.Command {
	cmd := newParentCommand("topic", "List, create, describe, change, purge and delete topics", `  apogee topic create orders --queues 8
  apogee topic describe orders`)
	t := addTargetFlags(cmd)
	cmd.AddCommand(
		newTopicListCommand(t),
		newTopicDescribeCommand(t),
		newTopicCreateCommand(t),
		newTopicUpdateCommand(t),
		newTopicPurgeCommand(t),
		newTopicDeleteCommand(t),
	)
	return cmd
}

// aboutTopic gives cmd the name of a topic as its one argument.
func (t *target) aboutTopic(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, 1), t.completeFirst((*admin.Client).TopicNames)
	return cmd
}

func newTopicListCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [TEXT]",
		Short: "List the topics, or those with TEXT in their names",
		Example: `  apogee topic list
  apogee topic list DLQ --all --json`,
	}
	selection, show := addSelection(cmd, "the broker's own topics, and those of retries and dead letters"), addJSONFlag(cmd)
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		page, err := c.Topics(ctx, selection(args))
		if err != nil {
			return err
		}
		return show(page.Items, func(t *table) {
			t.row("TOPIC", "TYPE", "QUEUES", "PERMISSION", "MESSAGES", "IN/S", "LAST MESSAGE")
			for _, topic := range page.Items {
				figures := []any{"", "", ""}
				if held := topic.Contents; held != nil {
					figures = []any{held.Messages, rate(held.InRate), moment(held.LastStored)}
				}
				t.row(append([]any{topic.Name, topic.Attributes[admin.TypeAttribute], topic.QueueCount, topic.Permission}, figures...)...)
			}
		})
	})
	return cmd
}

func newTopicDescribeCommand(t *target) *cobra.Command {
	cmd := t.aboutTopic(&cobra.Command{Use: "describe TOPIC", Short: "Show a topic's settings, queues and groups", Example: "  apogee topic describe orders"})
	show := addJSONFlag(cmd)
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		topic, err := c.Topic(ctx, args[0])
		if err != nil {
			return err
		}
		return show(topic, func(t *table) { printTopic(t, topic) })
	})
	return cmd
}

func printTopic(t *table, topic admin.TopicDetail) {
	t.row("Topic", topic.Name)
	t.row("Permission", topic.Permission)
	t.row("Attributes", joinPairs(topic.Attributes))
	t.row("Messages", topic.Contents.Messages)
	t.row("In/s", rate(topic.Contents.InRate))
	t.section("BROKER", "QUEUE", "MIN OFFSET", "MAX OFFSET", "LAST MESSAGE")
	for _, q := range topic.Queues {
		t.row(q.Broker, q.ID, q.Min, q.Max, moment(q.LastStored))
	}
	if len(topic.Groups) > 0 {
		t.section("GROUP", "LAG")
	}
	for _, group := range topic.Groups {
		if group.Lag == nil {
			t.row(group.Name, "")
		} else {
			t.row(group.Name, *group.Lag)
		}
	}
}

func joinPairs(values map[string]string) string {
	pairs := slices.Sorted(maps.Keys(values))
	for i, key := range pairs {
		pairs[i] = key + "=" + values[key]
	}
	return strings.Join(pairs, " ")
}
