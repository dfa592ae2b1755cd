package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

// completionTimeout is how long a shell may be kept waiting.
const completionTimeout = 2 * time.Second

// complete offers the names that list finds, such as [admin.Client.TopicNames].
func (t *target) complete(list func(*admin.Client, context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		t.protection.neverAsk = true
		_ = t.use(func(c *admin.Client) (err error) { // a shell has nowhere to show an error
			names, err = list(c, ctx)
			return err
		})
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || printable(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst is complete for a command's first argument alone.
func (t *target) completeFirst(list func(*admin.Client, context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return t.complete(list)(cmd, args, typed)
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // there is no such flag
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
