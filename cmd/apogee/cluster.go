package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/messages/remoting"
)

func clusterCommands() []*cobra.Command {
	cmd := newParentCommand("cluster", "Show and steer automatic failover", `  apogee cluster status
  apogee cluster transfer 127.0.0.2`)
	cluster := addTargetFlags(cmd)
	cmd.AddCommand(newClusterStatusCommand(cluster), newTransferCommand(cluster), newRemoveCommand(cluster))
	return []*cobra.Command{cmd}
}

func newClusterStatusCommand(cluster *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each group's master, epoch, in-sync set and lag",
		Example: `  apogee cluster status
  apogee cluster status -n '127.0.0.1;127.0.0.2;127.0.0.3' --json`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "Print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, _, err := cluster.clusterStatus(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), status, "  ")
		}
		return printClusterStatus(cmd.OutOrStdout(), status)
	}
	return cmd
}

func newTransferCommand(cluster *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transfer [NODE]",
		Short: "Make another replica master, losing nothing",
		Long: `Make another replica master, losing nothing. NODE is a replica's address as "apogee cluster status"
shows it, or its host alone. Without it, the master chooses a follower.`,
		Example: `  apogee cluster transfer
  apogee cluster transfer 127.0.0.2
  apogee cluster transfer --brokerName broker-b`,
		Args: cobra.MaximumNArgs(1),
	}
	name := cmd.Flags().String("brokerName", "", "The `group` to transfer, if there are several and no NODE is given")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, _, err := cluster.clusterStatus(cmd.Context())
		if err != nil {
			return err
		}
		group, to, err := chooseTransfer(status, *name, args)
		switch {
		case err != nil:
			return err
		case status.Leader == "":
			return errors.New(status.Problem)
		case !group.Writable:
			return fmt.Errorf("%s cannot be transferred now: %s", group.Name, group.Problem)
		case to == group.Master:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is the master of %s already.\n", printable(to), printable(group.Name))
			return err
		}
		body, err := cluster.callAt(cmd.Context(), group.Master, remoting.Command{Code: remoting.TransferMaster, Fields: map[string]string{"to": to}})
		if err == nil {
			err = json.Unmarshal(body, &group)
		}
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is now the master of %s, in epoch %d.\n", printable(group.Master), printable(group.Name), group.Epoch)
		}
		return err
	}
	return cmd
}

func newRemoveCommand(cluster *target) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NODE",
		Short:   "Forget a dead node that has been replaced at another address",
		Example: "  apogee cluster remove 127.0.0.3",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, broker, err := cluster.clusterStatus(cmd.Context())
			if err != nil {
				return err
			}
			node, err := findNode(status, args[0])
			if err != nil {
				return err
			}
			if _, err := cluster.callAt(cmd.Context(), broker, remoting.Command{Code: remoting.RemoveNode, Fields: map[string]string{"node": node}}); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Removed %s. Take it out of `peers` on the other nodes before their next start.\n", printable(node))
			return err
		},
	}
}
