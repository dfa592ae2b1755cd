package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/netio/admin"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the brokers, their traffic and their alerts",
		Example: `  apogee status
  apogee status --check    # fails while an alert fires or a broker does not answer`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	t, show := addTargetFlags(cmd), addJSONFlag(cmd)
	check := cmd.Flags().Bool("check", false, "Fail while an alert fires or a broker does not answer")
	cmd.RunE = t.run(func(ctx context.Context, c *admin.Client, _ []string) error {
		brokers, err := c.Status(ctx)
		if err != nil {
			return err
		}
		if err := show(brokers, func(t *table) { printStatus(t, brokers) }); err != nil {
			return err
		}
		if i := slices.IndexFunc(brokers, isTroubled); *check && i >= 0 {
			return fmt.Errorf("the broker at %s is in trouble", brokers[i].Addr)
		}
		return nil
	})
	return cmd
}

func isTroubled(b admin.BrokerStatus) bool { return b.Problem != "" || len(b.Alerts) > 0 }

func printStatus(t *table, brokers []admin.BrokerStatus) {
	t.row("BROKER", "ADDRESS", "ROLE", "UP", "IN/S", "OUT/S", "LOG", "DISK USED", "TIMERS")
	for _, b := range brokers {
		f, role := b.Figures, "slave"
		if f == nil {
			t.row(b.Name, b.Addr, "no answer", "", "", "", "", "", "")
			continue
		}
		if f.Master {
			role = "master"
		}
		t.row(b.Name, b.Addr, role, span(time.Now().UnixMilli()-f.Started), rate(f.InRate), rate(f.OutRate),
			humanize.IBytes(uint64(f.LogBytes)), fmt.Sprintf("%.0f%%", f.DiskUsed*100), f.Timers)
	}
	if !slices.ContainsFunc(brokers, isTroubled) {
		if brokers[0].Alerts != nil {
			t.line("")
			t.line("No alert is firing.")
		}
		return
	}
	t.section("ALERT", "SINCE", "AT", "WHAT")
	for _, b := range brokers {
		if b.Problem != "" {
			t.row("no answer", "", b.Addr, b.Problem)
		}
		for _, alert := range b.Alerts {
			t.row(alert.Name, moment(alert.Since), b.Addr, alert.Message)
		}
	}
}

func rate(perSecond float64) string { return fmt.Sprintf("%.1f", perSecond) }
