package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

func accessCommands() []*cobra.Command { return []*cobra.Command{newUserCommand(), newACLCommand()} }

// accountHolders are the brokers whose users a command is about: that of -b, or every master, since each has its own.
type accountHolders struct{ *target }

// change asks every broker, also after one has refused, and says what each has done.
func (h accountHolders) change(cmd *cobra.Command, request remoting.Command, done string) error {
	addresses, err := h.addresses(cmd.Context(), (*admin.Client).Masters)
	for _, address := range addresses {
		_, refusal := h.callAt(cmd.Context(), address, request)
		if err = errors.Join(err, refusal); refusal == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s on %s.\n", printable(done), printable(address))
		}
	}
	return err
}

func withJSON(code int32, field, value string, body any) remoting.Command {
	request, _ := remoting.JSONBody(body) // strings always encode
	request.Code, request.Fields = code, map[string]string{field: value}
	return request
}

// accountListing is a command that prints what each broker lists, as a table or as JSON by broker.
type accountListing[T any] struct {
	holders accountHolders
	heading string
	fetch   func(ctx context.Context, address string, args []string) ([]T, error)
	rows    func(T) [][]string
}

func (l accountListing[T]) addTo(cmd *cobra.Command) *cobra.Command {
	show := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		addresses, err := l.holders.addresses(cmd.Context(), (*admin.Client).Masters)
		if err != nil {
			return err
		}
		byBroker := map[string][]T{}
		for _, address := range addresses {
			if byBroker[address], err = l.fetch(cmd.Context(), address, args); err != nil {
				return err
			}
		}
		return show(byBroker, func(t *table) {
			fmt.Fprintln(t, l.heading+"\tBROKER")
			for _, address := range addresses {
				for _, item := range byBroker[address] {
					for _, row := range l.rows(item) {
						for _, cell := range row {
							fmt.Fprint(t, printable(cell), "\t")
						}
						t.row(address)
					}
				}
			}
		})
	}
	return cmd
}

// fetchList reads a JSON array. For an empty one RocketMQ sends no body.
func fetchList[T any](ctx context.Context, t *target, address string, request remoting.Command) ([]T, error) {
	items := []T{}
	body, err := t.callAt(ctx, address, request)
	if err == nil && len(body) > 0 {
		err = remoting.DecodeBody(body, &items)
	}
	return items, err
}

// addConfirmation gives cmd --yes, and returns what asks in its absence.
func addConfirmation(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "Do not ask")
	return func(question string) error {
		if *yes {
			return nil
		}
		if !isTerminal(cmd.InOrStdin()) {
			return fmt.Errorf("%s\nthere is no terminal to confirm this at; add --yes", question)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", printable(question))
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
