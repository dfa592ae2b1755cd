// Package admin is what an operator can ask of a cluster, Apogee's or RocketMQ's, over Remoting.
//
// The command line and the console both run on it. It decides nothing that a broker decides: every request is signed
// as the operator and checked there. Results are ready to print as JSON, with times in epoch milliseconds, and hold
// clients' text as it came. A [Client] is safe for concurrent use.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

// CallTimeout bounds each request.
const CallTimeout = 10 * time.Second

// parallelCalls is how many requests of one listing are under way at once.
const parallelCalls = 16

// grain is how fine the figures of a topic are. Sums by topic spare a listing most of its work.
type grain bool

const byQueue, byTopic grain = false, true

// Client keeps one connection to each server that it has called.
type Client struct {
	servers     *client.Cluster
	nameServers []string
	only        string
}

// New is a client of every broker that the name servers know. It connects on first use.
func New(dialer client.Dialer, nameServers []string) *Client {
	return &Client{servers: dialer.NewCluster(nameServers), nameServers: nameServers}
}

// NewForBroker is a client of one broker, which needs no name server.
func NewForBroker(dialer client.Dialer, address string) *Client {
	return &Client{servers: dialer.NewCluster(nil), only: address}
}

// Close closes the connections.
func (c *Client) Close() { c.servers.Close() }

// Request builds a request from pairs of a field's name and its value, which is sent as it prints.
func Request(code int32, pairs ...any) remoting.Command {
	request := remoting.Command{Code: code, Fields: make(map[string]string, len(pairs)/2)}
	for i := 0; i < len(pairs); i += 2 {
		request.Fields[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	return request
}

// Call sends one request. A refusal is an error that names the server, and [remoting.StatusOf] tells its status.
func (c *Client) Call(ctx context.Context, address string, request remoting.Command) (*remoting.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	response, err := c.servers.Call(ctx, address, request)
	if err != nil {
		return nil, err
	}
	if err := response.Err(); err != nil {
		return response, fmt.Errorf("%s: %w", address, err)
	}
	return response, nil
}

// Ask is [Client.Call] for a response with a JSON body.
func Ask[T any](ctx context.Context, c *Client, address string, request remoting.Command) (body T, err error) {
	response, err := c.Call(ctx, address, request)
	if err != nil {
		return body, err
	}
	if err := remoting.DecodeQueueBody(response.Body, &body); err != nil {
		return body, fmt.Errorf("reading the answer of %s: %w", address, err)
	}
	return body, nil
}

// askNumber is [Client.Call] for a response whose answer is one field.
func (c *Client) askNumber(ctx context.Context, address string, request remoting.Command, field string) (int64, error) {
	response, err := c.Call(ctx, address, request)
	if err != nil {
		return 0, err
	}
	fields := response.Fields.Reader()
	return fields.Int64(field), fields.Err()
}

// Each calls do for all the items, several at once, also after one has failed. The results are in the items' order.
func Each[Item, Result any](items []Item, do func(Item) (Result, error)) ([]Result, error) {
	results, failures := make([]Result, len(items)), make([]error, len(items))
	slots := make(chan struct{}, parallelCalls)
	var calls sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		calls.Go(func() {
			results[i], failures[i] = do(item)
			<-slots
		})
	}
	calls.Wait()
	return results, joinDistinct(failures)
}

// ForEach is [Each] without results.
func ForEach[Item any](items []Item, do func(Item) error) error {
	_, err := Each(items, func(item Item) (struct{}, error) { return struct{}{}, do(item) })
	return err
}

// joinDistinct keeps a broker that is down from being reported once for each of its topics.
func joinDistinct(failures []error) error {
	const most = 8
	var distinct []error
	seen := map[string]bool{}
	for _, err := range failures {
		if err != nil && !seen[err.Error()] && len(distinct) < most {
			seen[err.Error()], distinct = true, append(distinct, err)
		}
	}
	return errors.Join(distinct...)
}

// unless drops a refusal that has one of the statuses.
func unless(err error, statuses ...int32) error {
	if refusal, is := errors.AsType[*remoting.Error](err); is {
		if slices.Contains(statuses, refusal.Status) {
			return nil
		}
	}
	return err
}
