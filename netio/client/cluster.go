package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// nameServerTimeout is how long one name server may take before the next is asked.
const nameServerTimeout = 3 * time.Second

// ErrNoNameServer is joined with the reason for each.
var ErrNoNameServer = errors.New("no name server answered")

// Cluster finds brokers through name servers, and keeps one connection to each server.
type Cluster struct {
	dialer      Dialer
	nameServers []string
	preferred   atomic.Int64 // the name server that answered last

	mu    sync.Mutex
	conns map[string]*Conn // nil once closed
}

// NewCluster takes the name servers as host:port. It connects on first use.
func NewCluster(nameServers []string) *Cluster { return Dialer{}.NewCluster(nameServers) }

// NewCluster is [NewCluster] with the dialer's protection.
func (d Dialer) NewCluster(nameServers []string) *Cluster {
	return &Cluster{dialer: d, nameServers: nameServers, conns: map[string]*Conn{}}
}

// Route looks a topic up. For an unknown one the error's status is [remoting.TopicNotExist].
func (c *Cluster) Route(ctx context.Context, topic string) (route remoting.TopicRoute, err error) {
	err = c.lookUp(ctx, remoting.Command{Code: remoting.GetRoute, Fields: map[string]string{"topic": topic}}, &route)
	return route, err
}

// Info lists the brokers.
func (c *Cluster) Info(ctx context.Context) (info remoting.ClusterInfo, err error) {
	err = c.lookUp(ctx, remoting.Command{Code: remoting.GetClusterInfo}, &info)
	return info, err
}

// Topics lists the topics that have a route.
func (c *Cluster) Topics(ctx context.Context) (list remoting.TopicList, err error) {
	err = c.lookUp(ctx, remoting.Command{Code: remoting.GetAllTopics}, &list)
	return list, err
}

func (c *Cluster) lookUp(ctx context.Context, request remoting.Command, body any) error {
	response, err := c.CallNameServer(ctx, request)
	if err != nil {
		return err
	}
	if err := response.Err(); err != nil {
		return err
	}
	if err := remoting.DecodeBody(remoting.QuoteIntegerKeys(response.Body), body); err != nil {
		return fmt.Errorf("reading the name server's answer: %w", err)
	}
	return nil
}

// CallNameServer asks the name servers in turn until one answers.
func (c *Cluster) CallNameServer(ctx context.Context, request remoting.Command) (*remoting.Frame, error) {
	failures := []error{ErrNoNameServer}
	first := int(c.preferred.Load())
	for i := range c.nameServers {
		at := (first + i) % len(c.nameServers)
		attempt, cancel := context.WithTimeout(ctx, nameServerTimeout)
		response, err := c.Call(attempt, c.nameServers[at], request)
		cancel()
		if err == nil {
			c.preferred.Store(int64(at))
			return response, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// Call is [Conn.Call] on the connection to addr.
func (c *Cluster) Call(ctx context.Context, addr string, request remoting.Command) (*remoting.Frame, error) {
	conn, err := c.Conn(ctx, addr)
	if err != nil {
		return nil, err
	}
	return conn.Call(ctx, request)
}

// Conn returns the connection to addr, dialling if there is no live one. The cluster owns it.
func (c *Cluster) Conn(ctx context.Context, addr string) (*Conn, error) {
	c.mu.Lock()
	conn := c.conns[addr]
	c.mu.Unlock()
	if conn != nil && !conn.ended() {
		return conn, nil
	}
	conn, err := c.dialer.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns == nil {
		conn.Close()
		return nil, net.ErrClosed
	}
	if rival := c.conns[addr]; rival != nil && !rival.ended() {
		conn.Close()
		return rival, nil
	}
	c.conns[addr] = conn
	return conn, nil
}

// Close closes every connection.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.conns = nil
}
