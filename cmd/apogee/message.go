package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/netio/admin"
)

func newMessageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "message [ID]",
		Short: "Find a message by its id or a key, and show which groups have consumed it",
		Long: `Find a message by its id or a key, and show which groups have consumed it.

ID is the id that its producer was given, or its offset id. Without --topic, every topic is searched.`,
		Example: `  apogee message 7F000001A3B018B4AAC2512D4B900000
  apogee message --key order-17 --topic orders
  apogee message 7F000001A3B018B4AAC2512D4B900000 --raw > body.bin`,
		Args: takes(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
	}
	var search admin.Search
	t, show := addTargetFlags(cmd), addJSONFlag(cmd)
	cmd.Flags().StringVar(&search.Key, "key", "", fmt.Sprintf("Find the newest messages with this `key`, up to %d from each topic and broker", admin.MaxFound))
	cmd.Flags().StringVar(&search.Topic, "topic", "", "Search only the topic of this `name`")
	raw := cmd.Flags().Bool("raw", false, "Print only the body of the first; byte for byte unless to a terminal")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	completeFlag(cmd, "topic", t.complete((*admin.Client).TopicNames))
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		search.ID = strings.TrimSpace(strings.Join(args, ""))
		found, err := c.Find(ctx, search)
		if unknown, is := errors.AsType[*admin.UnknownError](err); is && unknown.Kind != "topic" {
			return fmt.Errorf("%w\nit may have expired, or still be waiting for its delay or its commit; until then only its offset id finds it", err)
		}
		if err != nil {
			return err
		}
		if *raw {
			return printRaw(cmd.OutOrStdout(), found[0], "")
		}
		histories, err := admin.Each(found, func(m *admin.Message) (admin.History, error) { return c.History(ctx, m) })
		if err != nil {
			return err
		}
		return show(histories, func(t *table) {
			for i, h := range histories {
				if i > 0 {
					t.line("")
				}
				printHistory(t, cmd.OutOrStdout(), h)
			}
		})
	})
	return cmd
}

func printHistory(t *table, out io.Writer, h admin.History) {
	place := fmt.Sprintf("%s, queue %d, offset %d", h.Broker, h.QueueID, h.Offset)
	if h.Held {
		place = h.Broker + ", held back; once it is due or committed, its id finds it in a queue"
	}
	t.row("Id", h.ID)
	t.row("Offset id", h.OffsetID)
	t.row("Topic", h.Topic)
	t.row("Place", place)
	t.row("Sent", moment(h.Born)+" from "+h.BornHost)
	t.row("Stored", moment(h.Stored))
	t.row("Tag", h.Tag)
	t.row("Keys", strings.Join(h.Keys, " "))
	for _, name := range slices.Sorted(maps.Keys(h.Properties)) {
		if name != record.PropertyUniqKey && name != record.PropertyTags && name != record.PropertyKeys {
			t.row("Property", name+"="+h.Properties[name])
		}
	}
	t.row("Body", strings.TrimSpace(humanize.IBytes(uint64(h.Size))+" "+bodyNote(h.Message)))
	if h.Text != "" {
		_ = t.Flush() // an error comes again with the last flush
		// Indented, so that no line of it can pass for one of ours.
		for line := range strings.Lines(printableLines(h.Text)) {
			fmt.Fprintln(out, "  |", strings.TrimSuffix(line, "\n"))
		}
	}
	if len(h.Groups) > 0 {
		t.section("GROUP", "STATE", "RETRIES")
	}
	for _, o := range h.Groups {
		t.row(o.Group, o.State, o.Retries)
	}
	if len(h.Trace) > 0 {
		t.section("TRACE", "EVENT", "GROUP", "CLIENT", "TOOK")
	}
	for _, e := range h.Trace {
		if e.Failed {
			e.What += ", failed"
		}
		t.row(time.UnixMilli(e.Time).Format(time.DateTime+".000"), e.What, e.Group, e.Client, span(e.Millis))
	}
}
