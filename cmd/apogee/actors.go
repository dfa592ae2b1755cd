package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
)

func newActorsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "actors",
		Short: "Show the supervision tree of a running daemon",
		Example: `  apogee actors
  apogee actors -b 127.0.0.1:10911 --json`,
		Args: cobra.NoArgs,
	}
	process := addTargetFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		body, err := process.call(cmd.Context(), remoting.Command{Code: remoting.ListActors})
		if err != nil {
			return err
		}
		var actors []remoting.ActorStatus
		if err := json.Unmarshal(body, &actors); err != nil {
			return fmt.Errorf("reading the list of actors: %w", err)
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), actors, "  ")
		}
		return printActors(cmd.OutOrStdout(), actors)
	}
	cmd.AddCommand(newCrashCommand(process))
	return cmd
}

func newCrashCommand(process *target) *cobra.Command {
	return &cobra.Command{
		Use:   "crash NAME",
		Short: "Make an actor panic, to watch it restart",
		Long:  "Make an actor panic, to watch it restart. The daemon must run with enableFaultInjection=true.",
		Example: `  apogee actors crash commitlog
  apogee actors crash topic/orders`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give the name of one actor, not %d; `apogee actors` lists them", len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			request := remoting.Command{Code: remoting.CrashActor, Fields: map[string]string{"name": args[0]}}
			if _, err := process.call(cmd.Context(), request); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Told %s to crash; `apogee actors` shows its restart.\n", printable(args[0]))
			return err
		},
	}
}

// printActors puts each actor under its parent, which comes earlier in the list.
func printActors(out io.Writer, actors []remoting.ActorStatus) error {
	const deepest = 16
	var roots []int
	children := make([][]int, len(actors))
	place := make(map[string]int, len(actors))
	for i, actor := range actors {
		if parent, found := place[actor.Parent]; found {
			children[parent] = append(children[parent], i)
		} else {
			roots = append(roots, i)
		}
		place[actor.Name] = i
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ACTOR\tSTATE\tMAILBOX\tRESTARTS\tLAST FAILURE")
	var printLevel func(level []int, depth int)
	printLevel = func(level []int, depth int) {
		for _, i := range level {
			fmt.Fprintln(table, strings.Repeat("  ", min(depth, deepest))+actorRow(actors[i]))
			printLevel(children[i], depth+1)
		}
	}
	printLevel(roots, 0)
	return table.Flush()
}

func actorRow(actor remoting.ActorStatus) string {
	mailbox, failure := strconv.Itoa(actor.Mailbox), "-"
	if actor.Supervisor {
		mailbox = "-"
	}
	if actor.LastFailure != "" {
		cause, _, _ := strings.Cut(actor.LastFailure, "\n")
		failure = time.UnixMilli(actor.FailedAt).Format(time.DateTime) + " " + printable(cause)
	}
	return fmt.Sprintf("%s\t%s\t%s\t%d\t%s", printable(actor.Name), printable(actor.State), mailbox, actor.Restarts, failure)
}
