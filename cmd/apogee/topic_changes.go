package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

// addTopicSettings gives cmd the flags for what a topic may be given, and returns what reads them.
func addTopicSettings(cmd *cobra.Command, queues int32) func() (admin.TopicChange, error) {
	var change admin.TopicChange
	flags := cmd.Flags()
	flags.Int32Var(&change.Queues, "queues", queues, "The `number` of queues on each broker")
	flags.StringVar(&change.Permission, "permission", "", "What clients may do: rw, r, w or none")
	messageType := flags.String("type", "", "The kind of message: NORMAL, FIFO, DELAY, TRANSACTION, PRIORITY or LITE")
	attributes := flags.StringArray("attribute", nil, "An attribute, as `key=value`, or as key= to remove it; may be repeated")
	completeFlag(cmd, "permission", oneOf("rw", "r", "w", "none"))
	completeFlag(cmd, "type", oneOf("NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE"))
	return func() (_ admin.TopicChange, err error) {
		if flags.Changed("queues") && change.Queues < 1 {
			return change, errors.New("a topic needs at least 1 queue")
		}
		if change.Attributes, err = splitPairs("attribute", *attributes); err == nil && *messageType != "" {
			change.Attributes[admin.TypeAttribute] = strings.ToUpper(*messageType)
		}
		return change, err
	}
}

func splitPairs(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("--%s takes key=value, not %q", flag, pair)
		}
		values[key] = value
	}
	return values, nil
}

func newTopicCreateCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Create a topic on every broker that lacks it",
		Example: `  apogee topic create audit --attribute reserve.time=365d
  apogee topic create payments --queues 16 --type FIFO`,
		Args: takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	settings, cluster, report := addTopicSettings(cmd, admin.DefaultQueues), addClusterFlag(cmd), addChangeReport(cmd, "Created topic")
	mayExist := cmd.Flags().Bool("if-missing", false, "Succeed, and change nothing, if the topic exists")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		change, err := settings()
		if err != nil {
			return err
		}
		brokers, err := c.CreateTopic(ctx, args[0], *cluster, change)
		if errors.Is(err, admin.ErrExists) {
			if *mayExist {
				return nil
			}
			return fmt.Errorf("%w; change it with `apogee topic update`", err)
		}
		return report(args[0], brokers, err)
	})
	return cmd
}

func newTopicUpdateCommand(t *target) *cobra.Command {
	cmd := t.aboutTopic(&cobra.Command{
		Use:   "update TOPIC",
		Short: "Change some of a topic's settings, and keep the rest",
		Example: `  apogee topic update orders --queues 16
  apogee topic update orders --permission r`,
	})
	settings, confirm, report := addTopicSettings(cmd, 0), addConfirmation(cmd), addChangeReport(cmd, "Changed topic")
	cmd.MarkFlagsOneRequired("queues", "permission", "type", "attribute")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		change, err := settings()
		if err == nil && change.Queues > 0 {
			err = confirmFewerQueues(ctx, c, args[0], change.Queues, confirm)
		}
		if err != nil {
			return err
		}
		brokers, err := c.UpdateTopic(ctx, args[0], change)
		return report(args[0], brokers, err)
	})
	return cmd
}

func confirmFewerQueues(ctx context.Context, c *admin.Client, name string, queues int32, confirm func(string) error) error {
	topic, err := c.Topic(ctx, name)
	var hidden int64
	for _, q := range topic.Queues {
		if q.ID >= queues {
			hidden += q.Max - q.Min
		}
	}
	if hidden == 0 {
		return err
	}
	return confirm(fmt.Sprintf("The queues that would go hold %s, which no consumer could read any more. Go on?", counted(hidden, "message")))
}

func newTopicDeleteCommand(t *target) *cobra.Command {
	cmd := t.aboutTopic(&cobra.Command{Use: "delete TOPIC", Short: "Delete a topic and its messages", Example: "  apogee topic delete orders"})
	confirm, report := addConfirmation(cmd), addChangeReport(cmd, "Deleted topic")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		if _, err := c.MastersOf(ctx, args[0]); err != nil {
			return err
		}
		contents := "messages"
		if topic, err := c.Topic(ctx, args[0]); err == nil { // a user may be allowed to delete what it may not look at
			contents = counted(topic.Contents.Messages, "message")
		}
		if err := confirm(fmt.Sprintf("Delete topic %s and its %s?", args[0], contents)); err != nil {
			return err
		}
		brokers, err := c.DeleteTopic(ctx, args[0])
		return report(args[0], brokers, err)
	})
	return cmd
}
