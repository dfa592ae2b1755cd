package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const callTimeout = 10 * time.Second

// target is the running process that a command talks to.
type target struct {
	nameServers, address string
	// dialer has the credentials and TLS of the flags. Every connection of a command comes from it.
	dialer func() (client.Dialer, error)
}

// addTargetFlags gives -n, -b, and the flags for credentials and TLS to cmd and its subcommands.
func addTargetFlags(cmd *cobra.Command) *target {
	p := &protection{}
	t := &target{dialer: sync.OnceValues(func() (client.Dialer, error) { return p.dialer() })}
	cmd.PersistentFlags().StringVarP(&t.nameServers, settings.KeyNamesrvAddr, "n", "",
		"Find the broker through these name servers, as `host:port;...` (default $"+conf.NameServerVariable+", then "+settings.DefaultNameServer+")")
	cmd.PersistentFlags().StringVarP(&t.address, "brokerAddr", "b", "", "Ask the broker or name server at this `host:port`")
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "brokerAddr")
	p.addFlags(cmd.PersistentFlags())
	return t
}

// cluster connects on first use. The caller closes it.
func (t *target) cluster() (*client.Cluster, error) {
	nameServers, err := settings.ParseNameServers(cmp.Or(t.nameServers, os.Getenv(conf.NameServerVariable), settings.DefaultNameServer))
	if err != nil {
		return nil, err
	}
	dialer, err := t.dialer()
	if err != nil {
		return nil, err
	}
	return dialer.NewCluster(nameServers), nil
}

// call sends one request to the only broker, or that of -b, and returns the body of a successful response.
func (t *target) call(ctx context.Context, request remoting.Command) ([]byte, error) {
	address, err := t.find(ctx)
	if err != nil {
		return nil, err
	}
	return t.callAt(ctx, address, request)
}

// callAt is call for a server of the caller's choice.
func (t *target) callAt(ctx context.Context, address string, request remoting.Command) ([]byte, error) {
	dialer, err := t.dialer()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := dialer.Dial(ctx, address)
	if err != nil {
		return nil, withAdvice(err, dialer)
	}
	defer conn.Close()
	response, err := conn.Call(ctx, request)
	if err == nil {
		err = response.Err()
	}
	if err != nil {
		return nil, withAdvice(fmt.Errorf("%s: %w", address, err), dialer)
	}
	return response.Body, nil
}

// brokers asks the name servers, and fails if they know of none.
func (t *target) brokers(ctx context.Context) (map[string]remoting.BrokerData, error) {
	cluster, err := t.cluster()
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := cluster.Info(ctx)
	if err != nil {
		dialer, _ := t.dialer() // it made the cluster
		if advice := adviceOn(err, dialer); advice != "" {
			return nil, fmt.Errorf("%w\n%s", err, advice)
		}
		return nil, fmt.Errorf("%w\nstart one with `apogee serve`, or give its address with -n", err)
	}
	if len(info.Brokers) == 0 {
		return nil, errNoBroker
	}
	return info.Brokers, nil
}

var errNoBroker = errors.New("no broker is registered; start one with `apogee broker`, or ask the name server itself with -b")

func (t *target) find(ctx context.Context) (string, error) {
	if t.address != "" {
		return t.address, nil
	}
	brokers, err := t.brokers(ctx)
	if err != nil {
		return "", err
	}
	var address string
	var choices []string
	for name, broker := range brokers {
		for _, address = range broker.Addrs {
			choices = append(choices, fmt.Sprintf("-b %s (%s)", address, name))
		}
	}
	switch len(choices) {
	case 0:
		return "", errNoBroker
	case 1:
		return address, nil
	default:
		slices.Sort(choices)
		return "", fmt.Errorf("there are %d brokers; choose one: %s", len(choices), strings.Join(choices, ", "))
	}
}
