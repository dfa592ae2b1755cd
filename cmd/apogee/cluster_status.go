package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
)

// clusterStatus also returns the broker that answered.
func (t *target) clusterStatus(ctx context.Context) (status remoting.ClusterStatus, from string, err error) {
	err = t.use(func(c *admin.Client) (err error) {
		status, from, err = c.Failover(ctx)
		return err
	})
	return status, from, err
}

// findNode gives the one node that has an address or a host: a replica, or else a peer that runs none.
func findNode(status remoting.ClusterStatus, text string) (string, error) {
	isMeant := func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return text != "" && (strings.EqualFold(text, address) || strings.EqualFold(text, host))
	}
	var matches []string
	for _, group := range status.Groups {
		for _, replica := range group.Replicas {
			if isMeant(replica.Node) || isMeant(replica.NameServer) {
				matches = append(matches, replica.Node)
			}
		}
	}
	if matches == nil {
		matches = slices.DeleteFunc(slices.Clone(status.Peers), func(peer string) bool { return !isMeant(peer) })
	}
	switch matches = slices.Compact(slices.Sorted(slices.Values(matches))); len(matches) {
	case 0:
		return "", fmt.Errorf("the cluster has no node %q; `apogee cluster status` lists them", text)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q could be any of %s; give the port too", text, strings.Join(matches, ", "))
}

// chooseTransfer gives the group that is meant, and the new master if the arguments name one.
func chooseTransfer(status remoting.ClusterStatus, name string, args []string) (group remoting.GroupStatus, to string, err error) {
	if len(args) > 0 {
		if to, err = findNode(status, args[0]); err != nil {
			return group, "", err
		}
	}
	var names []string
	for _, g := range status.Groups {
		hasNode := slices.ContainsFunc(g.Replicas, func(r remoting.ReplicaStatus) bool { return r.Node == to })
		if (name == "" || name == g.Name) && (to == "" || hasNode) {
			group, names = g, append(names, g.Name)
		}
	}
	switch len(names) {
	case 0:
		err = errors.New("no group matches; `apogee cluster status` lists them")
	case 1:
	default:
		err = fmt.Errorf("there are %d groups; choose one with --brokerName: %s", len(names), strings.Join(names, ", "))
	}
	return group, to, err
}

func printClusterStatus(out io.Writer, status remoting.ClusterStatus) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(format string, args ...any) { fmt.Fprintln(table, printable(fmt.Sprintf(format, args...))) }
	line("Controller: %s; leader %s", strings.Join(status.Peers, ", "), cmp.Or(status.Leader, "none"))
	if status.Problem != "" {
		line("Writes are refused, and what follows may be out of date: %s", status.Problem)
	}
	for _, g := range status.Groups {
		line("")
		line("%s: master %s, epoch %d, %d in sync (at least %d)", g.Name, cmp.Or(g.Master, "none"), g.Epoch, len(g.InSync), g.MinInSync)
		if g.Problem != "" {
			line("Not writable: %s", g.Problem)
		}
		fmt.Fprintln(table, "  NODE\tROLE\tIN SYNC\tLAG\tPROBLEM")
		for _, r := range g.Replicas {
			inSync, lag := "no", humanize.IBytes(uint64(r.Lag))
			if r.InSync {
				inSync = "yes"
			}
			if r.Role == remoting.RoleDown && r.End == 0 {
				lag = "-"
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\t%s\n", printable(r.Node), printable(r.Role), inSync, lag, printable(cmp.Or(r.Problem, "-")))
		}
	}
	return table.Flush()
}
