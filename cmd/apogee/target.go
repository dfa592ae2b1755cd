package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cmd/conf"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/admin"
	"github.com/apogee-mq/apogee/netio/client"
)

// target is the running process that a command talks to.
type target struct {
	nameServers, address string
	protection           *protection
	// dialer has the credentials and TLS of the flags. Every connection of a command comes from it.
	dialer func() (client.Dialer, error)
}

// addTargetFlags gives -n, -b, and the flags for credentials and TLS to cmd and its subcommands.
func addTargetFlags(cmd *cobra.Command) *target {
	p := &protection{}
	t := &target{protection: p, dialer: sync.OnceValues(func() (client.Dialer, error) { return p.dialer() })}
	cmd.PersistentFlags().StringVarP(&t.nameServers, settings.KeyNamesrvAddr, "n", "",
		"Find the broker through these name servers, as `host:port;...` (default $"+conf.NameServerVariable+", then "+settings.DefaultNameServer+")")
	cmd.PersistentFlags().StringVarP(&t.address, "brokerAddr", "b", "", "Ask the broker or name server at this `host:port`")
	cmd.MarkFlagsMutuallyExclusive(settings.KeyNamesrvAddr, "brokerAddr")
	p.addFlags(cmd.PersistentFlags())
	return t
}

func (t *target) nameServerList() ([]string, error) {
	return settings.ParseNameServers(cmp.Or(t.nameServers, os.Getenv(conf.NameServerVariable), settings.DefaultNameServer))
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
func (t *target) callAt(ctx context.Context, address string, request remoting.Command) (body []byte, err error) {
	err = t.use(func(c *admin.Client) error {
		response, err := c.Call(ctx, address, request)
		if err == nil {
			body = response.Body
		}
		return err
	})
	return body, err
}

// addresses is where the brokers are that list finds, such as [admin.Client.Masters].
func (t *target) addresses(ctx context.Context, list func(*admin.Client, context.Context) ([]admin.Broker, error)) (addresses []string, err error) {
	err = t.use(func(c *admin.Client) error {
		brokers, err := list(c, ctx)
		for _, broker := range brokers {
			addresses = append(addresses, broker.Addr)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return addresses, nil
}

func (t *target) find(ctx context.Context) (address string, err error) {
	err = t.use(func(c *admin.Client) error {
		brokers, err := c.Brokers(ctx)
		if err != nil {
			return err
		}
		if address = brokers[0].Addr; len(brokers) == 1 {
			return nil
		}
		choices := make([]string, len(brokers))
		for i, broker := range brokers {
			choices[i] = fmt.Sprintf("-b %s (%s)", broker.Addr, broker.Name)
		}
		return fmt.Errorf("there are %d brokers; choose one: %s", len(choices), strings.Join(choices, ", "))
	})
	return address, err
}

// run makes the body of a command.
func (t *target) run(do func(ctx context.Context, c *admin.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return t.use(func(c *admin.Client) error { return do(cmd.Context(), c, args) })
	}
}

// use lends do a client, and adds to its error what to do next.
func (t *target) use(do func(*admin.Client) error) error {
	dialer, err := t.dialer()
	if err != nil {
		return err
	}
	c := admin.NewForBroker(dialer, t.address)
	if t.address == "" {
		nameServers, err := t.nameServerList()
		if err != nil {
			return err
		}
		c = admin.New(dialer, nameServers)
	}
	defer c.Close()
	return withAdvice(do(c), dialer)
}
