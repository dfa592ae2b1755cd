package controller

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// CallTimeout bounds a call that needs no decision.
const CallTimeout = time.Second

// ErrNotLeader means that the member did nothing, because it does not lead.
var ErrNotLeader = errors.New("that member does not lead the controller")

// Client calls the controller's members, and keeps a connection to each.
type Client struct {
	network Network

	mu   sync.Mutex
	idle map[string]net.Conn // nil once closed
}

// NewClient connects on first use.
func NewClient(network Network) *Client {
	return &Client{network: network, idle: map[string]net.Conn{}}
}

// Report tells any member how a replica is.
func (c *Client) Report(ctx context.Context, peer string, r Report) (View, error) {
	return call[View](ctx, c, peer, request{Report: &r})
}

// ProposeInSync asks the leader to replace an in-sync set. It returns the group as it then is, changed or not.
func (c *Client) ProposeInSync(ctx context.Context, leader, group string, epoch uint32, version uint64, inSync []string) (Group, error) {
	return call[Group](ctx, c, leader, request{Propose: &proposal{Group: group, Epoch: epoch, Version: version, InSync: inSync}})
}

// Transfer asks the leader to elect another replica in place of a master. to may be empty.
func (c *Client) Transfer(ctx context.Context, leader string, from Report, to string) (Group, error) {
	return call[Group](ctx, c, leader, request{Transfer: &handover{From: from, To: to}})
}

// Remove asks the leader to forget a dead node, named by the address of its broker or of its name server.
func (c *Client) Remove(ctx context.Context, leader, node string) error {
	_, err := call[struct{}](ctx, c, leader, request{Remove: node})
	return err
}

// Status asks any member what it knows.
func (c *Client) Status(ctx context.Context, peer string) (remoting.ClusterStatus, error) {
	return call[remoting.ClusterStatus](ctx, c, peer, request{Status: true})
}

// Close closes the connections, each once its call has ended.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
	c.idle = nil
}

func call[T any](ctx context.Context, c *Client, peer string, question request) (result T, err error) {
	conn := c.take(peer)
	if conn == nil {
		if conn, err = c.network.dial(ctx, peer); err != nil {
			return result, err
		}
	}
	var answer response
	if err := within(ctx, conn, func() error {
		if err := write(conn, question); err != nil {
			return err
		}
		return read(conn, &answer)
	}); err != nil {
		return result, err
	}
	c.keep(peer, conn)
	switch {
	case answer.NotLeader:
		return result, ErrNotLeader
	case answer.Error != "":
		return result, errors.New(answer.Error)
	}
	return result, json.Unmarshal(answer.Body, &result)
}

func (c *Client) take(peer string) net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := c.idle[peer]
	delete(c.idle, peer)
	return conn
}

func (c *Client) keep(peer string, conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle == nil || c.idle[peer] != nil {
		_ = conn.Close()
		return
	}
	c.idle[peer] = conn
}
