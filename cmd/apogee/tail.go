package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

func newTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Print a topic's last messages, or follow it",
		Long: `Print a topic's last messages, or follow it. No group's offsets move.

Each line has the time of storing, the queue and offset, the id, the tag and the body.`,
		Example: `  apogee tail orders
  apogee tail orders -f --tag 'created || paid'
  apogee tail orders --since 1h --sql "region = 'eu'" --json`,
	}
	t, flags := addTargetFlags(cmd), cmd.Flags()
	t.aboutTopic(cmd)
	var reading admin.Reading
	follow := flags.BoolP("follow", "f", false, "Go on printing messages as they come")
	last := flags.Uint16("last", 10, "Start with this `number` of messages")
	since := flags.String("since", "", "Start with all from this `time`: "+pastForms)
	flags.StringVar(&reading.Tags, "tag", "", "Only messages with one of these `tags`, as in 'a || b'")
	flags.StringVar(&reading.SQL, "sql", "", "Only messages whose properties meet this SQL92 `condition`")
	asJSON := flags.Bool("json", false, "Print a line of JSON for each message")
	raw := flags.Bool("raw", false, "Print only the bodies, each with a newline; byte for byte unless to a terminal")
	cmd.MarkFlagsMutuallyExclusive("last", "since")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) (err error) {
		out, from := cmd.OutOrStdout(), int64(0)
		show := func(m *admin.Message) error {
			switch {
			case *asJSON:
				return printJSON(out, m, "")
			case *raw:
				return printRaw(out, m, "\n")
			}
			return printMessageLine(out, m)
		}
		if *since != "" {
			if from, err = parsePast(*since, time.Now()); err != nil {
				return err
			}
		}
		reading.Topic = args[0]
		reader, err := c.Read(ctx, reading)
		if err != nil {
			return err
		}
		if *since != "" {
			err = reader.Since(ctx, from, show)
		} else {
			err = showLast(ctx, reader, int(*last), show)
		}
		if err != nil || !*follow {
			return err
		}
		return reader.Follow(ctx, show, func(trouble error) { note(cmd.ErrOrStderr(), "apogee: %v; trying again", trouble) })
	})
	return cmd
}

func showLast(ctx context.Context, reader *admin.Reader, count int, show func(*admin.Message) error) error {
	messages, err := reader.Last(ctx, count)
	for _, m := range messages {
		if err := show(m); err != nil {
			return err
		}
	}
	return err
}

func printMessageLine(out io.Writer, m *admin.Message) error {
	stored := time.UnixMilli(m.Stored).Format(time.DateTime + ".000")
	_, err := fmt.Fprintln(out, printable(fmt.Sprintf("%s  %d:%d  %s  %s  %s%s", stored, m.QueueID, m.Offset, m.ID, cmp.Or(m.Tag, "-"), m.Text, bodyNote(m))))
	return err
}

// bodyNote says what of a body is not shown as text.
func bodyNote(m *admin.Message) string {
	var notes []string
	if m.Binary != nil {
		notes = append(notes, counted(int64(len(m.Binary)), "byte")+" of binary data")
	}
	if m.Truncated {
		notes = append(notes, "cut short")
	}
	if m.Problem != "" {
		notes = append(notes, m.Problem)
	}
	if notes == nil {
		return ""
	}
	return "(" + strings.Join(notes, "; ") + ")"
}

// printRaw never lets a body drive a terminal, and never passes a part off as the whole.
func printRaw(out io.Writer, m *admin.Message, end string) error {
	if m.Truncated || m.Problem != "" {
		return errors.New("the body of " + m.ID + " cannot be given whole " + bodyNote(m))
	}
	body := string(m.Body())
	if file, is := out.(io.Reader); is && isTerminal(file) {
		body, end = printableLines(body), "\n"
	}
	_, err := io.WriteString(out, body+end)
	return err
}

// printableLines is [printable] for text that may keep its lines and tabs.
func printableLines(text string) string {
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r == '\n' || r == '\t' {
			safe.WriteRune(r)
		} else {
			safe.WriteString(printable(string(r)))
		}
	}
	return safe.String()
}
