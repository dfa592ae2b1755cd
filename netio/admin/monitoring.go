package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// gather joins the lists that only Apogee keeps. It passes over a broker that fails, unless all do:
// [Client.Status] is what tells of that one.
func gather[Item any](ctx context.Context, c *Client, list func(*Client, context.Context) ([]Broker, error), code int32) ([][]Item, error) {
	brokers, err := list(c, ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	lists, err := Each(brokers, func(b Broker) ([]Item, error) { return askApogee[Item](ctx, c, b, Request(code)) })
	if lists = slices.DeleteFunc(lists, func(items []Item) bool { return items == nil }); len(lists) > 0 {
		return lists, nil
	}
	return nil, err
}

func merged[Item any](lists [][]Item, order func(a, b Item) int) []Item {
	all := append([]Item{}, slices.Concat(lists...)...)
	slices.SortStableFunc(all, order)
	return all
}

// Refusals lists the requests that any replica has lately refused, newest first.
func (c *Client) Refusals(ctx context.Context) ([]remoting.Refusal, error) {
	lists, err := gather[remoting.Refusal](ctx, c, (*Client).Brokers, remoting.GetRefusals)
	return merged(lists, func(a, b remoting.Refusal) int { return cmp.Compare(b.Last, a.Last) }), err
}

// Timers lists the delayed messages that are due next.
func (c *Client) Timers(ctx context.Context) ([]remoting.HeldMessage, error) {
	return c.held(ctx, remoting.ListTimers)
}

// Transactions lists the oldest that are undecided.
func (c *Client) Transactions(ctx context.Context) ([]remoting.HeldMessage, error) {
	return c.held(ctx, remoting.ListTransactions)
}

func (c *Client) held(ctx context.Context, code int32) ([]remoting.HeldMessage, error) {
	lists, err := gather[remoting.HeldMessage](ctx, c, (*Client).Readers, code)
	all := merged(lists, func(a, b remoting.HeldMessage) int { return cmp.Compare(a.Time, b.Time) })
	return all[:min(len(all), remoting.MaxHeldListed)], err
}

// Samples is the masters' recent work, oldest first: the sum of their rates and lags, and the worst of their latencies.
func (c *Client) Samples(ctx context.Context) ([]remoting.Sample, error) {
	series, err := gather[remoting.Sample](ctx, c, (*Client).Readers, remoting.GetSamples)
	return sumSamples(series), err
}

// sumSamples keeps the times of the longest series, and adds to each the sample of every other that covers it.
func sumSamples(series [][]remoting.Sample) []remoting.Sample {
	if len(series) == 0 {
		return []remoting.Sample{}
	}
	slices.SortStableFunc(series, func(a, b []remoting.Sample) int { return cmp.Compare(len(b), len(a)) })
	sum := series[0]
	for _, others := range series[1:] {
		for i := range sum {
			at, exact := slices.BinarySearchFunc(others, sum[i].At, func(s remoting.Sample, time int64) int { return cmp.Compare(s.At, time) })
			if at == 0 && !exact {
				continue // before that broker's first
			}
			s, o := &sum[i], others[min(at, len(others)-1)]
			s.InPerSec, s.OutPerSec = s.InPerSec+o.InPerSec, s.OutPerSec+o.OutPerSec
			s.InBytesPerSec, s.OutBytesPerSec = s.InBytesPerSec+o.InBytesPerSec, s.OutBytesPerSec+o.OutBytesPerSec
			s.LatencyP50Ms, s.LatencyP99Ms = max(s.LatencyP50Ms, o.LatencyP50Ms), max(s.LatencyP99Ms, o.LatencyP99Ms)
			s.Lag, s.LagAgeMs = s.Lag+o.Lag, max(s.LagAgeMs, o.LagAgeMs)
		}
	}
	return sum
}

// Actors is the supervision tree of one of the brokers.
func (c *Client) Actors(ctx context.Context, address string) ([]remoting.ActorStatus, error) {
	brokers, err := c.Brokers(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(brokers, func(b Broker) bool { return b.Addr == address }) {
		return nil, &UnknownError{Kind: "broker at", Name: address}
	}
	return Ask[[]remoting.ActorStatus](ctx, c, address, Request(remoting.ListActors))
}
