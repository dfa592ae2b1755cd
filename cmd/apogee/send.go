package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func newSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send TOPIC [BODY]",
		Short: "Send a message, a file, or each line of standard input",
		Long: `Send a message, a file, or each line of standard input.

Lines are sent one after the other, and empty ones are left out. The first that fails ends the command.`,
		Example: `  apogee send orders 'hello' --tag created --key order-17
  apogee send orders --file order.json --delay 30s
  cat orders.jsonl | apogee send orders`,
		Args: takes(1, 2),
	}
	t, envelope := addTargetFlags(cmd), addEnvelopeFlags(cmd)
	cmd.ValidArgsFunction = t.completeFirst((*admin.Client).TopicNames)
	file := cmd.Flags().String("file", "", "Send this `file` as one message, or with - all of standard input")
	asJSON := cmd.Flags().Bool("json", false, "Print a line of JSON for each message")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, args []string) error {
		e, err := envelope(args[0])
		if err != nil {
			return err
		}
		body, err := oneBody(cmd.InOrStdin(), *file, args[1:])
		if err != nil {
			return err
		}
		sender, err := c.NewSender(ctx, e)
		if err != nil {
			return err
		}
		send := func(body []byte) error {
			receipt, err := sender.Send(ctx, body)
			if err != nil {
				return err
			}
			if sender.CreatesTopic {
				note(cmd.ErrOrStderr(), "There was no topic %s, so the broker has made it.", e.Topic)
				sender.CreatesTopic = false
			}
			return printReceipt(cmd.OutOrStdout(), receipt, *asJSON)
		}
		if body != nil {
			return send(body)
		}
		if isTerminal(cmd.InOrStdin()) {
			note(cmd.ErrOrStderr(), "Type a message on each line. Ctrl-D ends.")
		}
		return sendLines(cmd.InOrStdin(), send)
	})
	return cmd
}

func addEnvelopeFlags(cmd *cobra.Command) func(topic string) (admin.Envelope, error) {
	var e admin.Envelope
	flags := cmd.Flags()
	flags.StringVar(&e.Tag, "tag", "", "The `tag` that consumers filter by")
	flags.StringArrayVar(&e.Keys, "key", nil, "A `key` to find the message by; may be repeated")
	properties := flags.StringArray("property", nil, "A property, as `name=value`; may be repeated")
	delay := flags.String("delay", "", "Deliver it after this `span`, such as 30s, 1h30m or 2d")
	at := flags.String("at", "", "Deliver it at this `time`, such as '2026-05-04 13:00' or 13:00")
	queue := flags.Int32("queue", 0, "Send to the queue of this `number`, which keeps lines in order (default each in turn)")
	cmd.MarkFlagsMutuallyExclusive("delay", "at")
	return func(topic string) (_ admin.Envelope, err error) {
		if e.Topic = topic; flags.Changed("queue") {
			e.QueueID = queue
		}
		if *delay != "" {
			wait, err := parseSpan(*delay)
			if e.DelayMillis = wait.Milliseconds(); err != nil {
				return e, err
			}
		}
		if *at != "" {
			due, err := parseClock(*at, time.Now())
			if err == nil && due.Before(time.Now()) {
				err = fmt.Errorf("%s is in the past; leave --at out to deliver it now", due.Format(time.RFC3339))
			}
			if e.DeliverAt = due.UnixMilli(); err != nil {
				return e, err
			}
		}
		e.Properties, err = splitPairs("property", *properties)
		return e, err
	}
}

var errBodyTooLarge = fmt.Errorf("no message can be over %s", humanize.IBytes(remoting.MaxFrameSize))

// oneBody is nil if the bodies are the lines of standard input.
func oneBody(in io.Reader, file string, args []string) ([]byte, error) {
	switch {
	case file != "" && len(args) > 0:
		return nil, errors.New("give a body or --file, not both")
	case len(args) > 0:
		return append([]byte{}, args[0]...), nil
	case file == "":
		return nil, nil
	case file != "-":
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		in = opened
	}
	body, err := io.ReadAll(io.LimitReader(in, remoting.MaxFrameSize+1))
	if len(body) > remoting.MaxFrameSize {
		return nil, errBodyTooLarge
	}
	return body, err
}

func sendLines(in io.Reader, send func([]byte) error) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, remoting.MaxFrameSize)
	number, sent := 1, int64(0)
	var err error
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if len(line) == 0 {
			continue
		}
		if err = send(line); err != nil {
			break
		}
		sent++
	}
	if err == nil {
		err = lines.Err()
	}
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		err = errBodyTooLarge
	case err == nil && sent == 0:
		return errors.New("standard input holds no message; give one as an argument, or use --file")
	case err == nil:
		return nil
	}
	return fmt.Errorf("line %d, after %s: %w", number, counted(sent, "stored message"), err)
}

func printReceipt(out io.Writer, r admin.Receipt, asJSON bool) error {
	if asJSON {
		return printJSON(out, r, "")
	}
	place := "when it is due"
	if r.Offset != nil {
		place = fmt.Sprint("offset ", *r.Offset)
	}
	_, err := fmt.Fprintln(out, printable(fmt.Sprintf("Sent %s to %s, queue %d, %s.", r.ID, r.Broker, r.QueueID, place)))
	return err
}
