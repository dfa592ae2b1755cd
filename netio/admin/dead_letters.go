package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// DeadLetters is what one broker has set aside for a group, or its abandoned transactions.
type DeadLetters struct {
	Broker string `json:"broker"`
	remoting.DeadLetters
}

// SetAside names what to list or redrive: a group's dead letters, or the abandoned transactions.
type SetAside struct {
	Group        string `json:"group"`
	Transactions bool   `json:"transactions"`
}

func (s SetAside) request(forGroup, forTransactions int32, pairs ...any) remoting.Command {
	if s.Transactions {
		return Request(forTransactions, pairs...)
	}
	return Request(forGroup, append(pairs, "group", s.Group)...)
}

// DeadLetters lists what each broker has set aside, with up to count of the oldest messages that wait there.
// The zero SetAside sums up every group.
func (c *Client) DeadLetters(ctx context.Context, of SetAside, count int) ([]DeadLetters, error) {
	brokers, err := c.Readers(ctx)
	if err != nil {
		return nil, err
	}
	return c.askSetAside(ctx, brokers, of.request(remoting.ListDeadLetters, remoting.ListAbandoned, "max", count))
}

// waitingDeadLetters leaves out those that were redriven. RocketMQ knows no redrive, so there all of them wait.
func (c *Client) waitingDeadLetters(ctx context.Context, address, group string) (waiting int64, err error) {
	rows, err := Ask[[]remoting.DeadLetters](ctx, c, address, Request(remoting.ListDeadLetters, "group", group))
	if remoting.StatusOf(err) == remoting.RequestCodeNotSupported {
		low, high, err := c.reach(ctx, address, remoting.DLQPrefix+group, 0)
		return high - low, err
	}
	for _, row := range rows {
		waiting += row.Waiting
	}
	return waiting, unless(err, remoting.SubscriptionGroupNotExist)
}

// Redrive has each broker start to send back what waits there now, at a rate in messages a second, and at most
// count unless that is 0. The brokers go on by themselves, and [Client.DeadLetters] shows how far they are.
func (c *Client) Redrive(ctx context.Context, of SetAside, rate, count int64) ([]DeadLetters, error) {
	if count == 0 {
		return c.changeRedrive(ctx, of, "rate", rate)
	}
	return c.changeRedrive(ctx, of, "rate", rate, "max", count)
}

// StopRedrive leaves what has not been sent back yet for a later redrive.
func (c *Client) StopRedrive(ctx context.Context, of SetAside) ([]DeadLetters, error) {
	return c.changeRedrive(ctx, of, "stop", true)
}

func (c *Client) changeRedrive(ctx context.Context, of SetAside, pairs ...any) ([]DeadLetters, error) {
	masters, err := c.Masters(ctx)
	if err != nil {
		return nil, err
	}
	return c.askSetAside(ctx, masters, of.request(remoting.RedriveDeadLetters, remoting.RedriveAbandoned, pairs...))
}

// askSetAside passes over the brokers that lack the group, unless all do.
func (c *Client) askSetAside(ctx context.Context, brokers []Broker, request remoting.Command) ([]DeadLetters, error) {
	type answer struct {
		rows    []remoting.DeadLetters
		refusal error
	}
	answers, err := Each(brokers, func(b Broker) (answer, error) {
		rows, err := Ask[[]remoting.DeadLetters](ctx, c, b.Addr, request)
		return answer{rows, err}, unless(err, remoting.SubscriptionGroupNotExist)
	})
	all := []DeadLetters{}
	for i, a := range answers {
		for _, row := range a.rows {
			all = append(all, DeadLetters{brokers[i].Name, row})
		}
	}
	if err == nil && len(all) == 0 && len(answers) > 0 {
		err = answers[0].refusal
	}
	slices.SortStableFunc(all, func(a, b DeadLetters) int { return cmp.Compare(a.Group, b.Group) })
	return all, err
}
