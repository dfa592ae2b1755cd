package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const callTimeout = 10 * time.Second

// target is the running process that a command talks to.
type target struct{ nameServers, address string }

// addTargetFlags gives -n and -b to cmd and its subcommands.
func addTargetFlags(cmd *cobra.Command) *target {
	t := &target{}
	cmd.PersistentFlags().StringVarP(&t.nameServers, settings.KeyNamesrvAddr, "n", "",
		"Find the broker through these name servers, as `host:port;...` (default $"+conf.NameServerVariable+", then "+settings.DefaultNameServer+")")
	cmd.PersistentFlags().StringVarP(&t.address, "brokerAddr", "b", "", "Ask the broker or name server at this `host:port`")
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "brokerAddr")
	return t
}

// call sends one request, and returns the body of a successful response.
func (t *target) call(ctx context.Context, request remoting.Command) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address, err := t.find(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := client.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	response, err := conn.Call(ctx, request)
	if err == nil {
		err = response.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return response.Body, nil
}

func (t *target) find(ctx context.Context) (string, error) {
	if t.address != "" {
		return t.address, nil
	}
	nameServers, err := settings.ParseNameServers(cmp.Or(t.nameServers, os.Getenv(conf.NameServerVariable), settings.DefaultNameServer))
	if err != nil {
		return "", err
	}
	cluster := client.NewCluster(nameServers)
	defer cluster.Close()
	info, err := cluster.Info(ctx)
	if err != nil {
		return "", fmt.Errorf("%w\nstart one with `apogee serve`, or give its address with -n", err)
	}
	var address string
	var choices []string
	for name, broker := range info.Brokers {
		for _, address = range broker.Addrs {
			choices = append(choices, fmt.Sprintf("-b %s (%s)", address, name))
		}
	}
	switch len(choices) {
	case 0:
		return "", errors.New("no broker is registered; start one with `apogee broker`, or ask the name server itself with -b")
	case 1:
		return address, nil
	default:
		slices.Sort(choices)
		return "", fmt.Errorf("there are %d brokers; choose one: %s", len(choices), strings.Join(choices, ", "))
	}
}
