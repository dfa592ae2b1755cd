package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func newTopicPurgeCommand(t *target) *cobra.Command {
	cmd := t.aboutTopic(&cobra.Command{
		Use:   "purge TOPIC",
		Short: "Drop a topic's messages, and keep the topic",
		Example: `  apogee topic purge orders
  apogee topic purge orders --before 2h`,
	})
	confirm, show := addConfirmation(cmd), addJSONFlag(cmd)
	until := cmd.Flags().String("before", "", "Only those stored before this `time`: "+pastForms)
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) (err error) {
		before, which := int64(remoting.PurgeEverything), "every message"
		if cmd.Flags().Changed("before") {
			if before, err = parsePast(*until, time.Now()); err != nil {
				return err
			}
			which = "the messages from before " + time.UnixMilli(before).Format(time.DateTime)
		}
		if _, err := c.MastersOf(ctx, args[0]); err != nil {
			return err
		}
		if err := confirm(fmt.Sprintf("Drop %s of topic %s, consumed or not?", which, args[0])); err != nil {
			return err
		}
		purged, err := c.PurgeTopic(ctx, args[0], before)
		if err != nil && purged > 0 {
			return fmt.Errorf("%w\nthe other brokers purged %s; run it again to finish", err, counted(purged, "message"))
		} else if err != nil {
			return err
		}
		return show(map[string]any{"name": args[0], "purged": purged}, func(t *table) {
			t.line("Purged %s from topic %s.", counted(purged, "message"), args[0])
			if purged > 0 {
				t.line("The disk space comes back when that part of the log expires, after fileReservedTime.")
			}
		})
	})
	return cmd
}
