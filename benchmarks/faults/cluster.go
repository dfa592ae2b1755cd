//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/benchmarks/launch"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	namesrvPort, controllerPort, brokerPort, replicationPort = 9876, 9878, 10911, 10912

	// patience bounds every wait for the cluster. The times that it really takes are reported.
	patience    = 30 * time.Second
	callTimeout = time.Second
)

type node struct {
	*launch.Daemon
	hidden          netip.Addr
	broker, namesrv string // public
	store           string
	saved           *launch.Process // whose log is in the node's file
}

type cluster struct {
	nodes   []*node
	network *network
	conns   *client.Cluster
}

func startCluster(ctx context.Context, binary, dir string) (c *cluster, err error) {
	c = &cluster{network: newNetwork(), conns: client.NewCluster(nil)}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	subnet := rand.Uint64() // so that runs can go on side by side, on the default ports
	address := func(host int) netip.Addr {
		return netip.AddrFrom4([4]byte{127, byte(1 + subnet/256%254), byte(subnet), byte(host)})
	}
	peers := fmt.Sprintf("%s,%s,%s", address(1), address(2), address(3))
	for i := 1; i <= 3; i++ {
		public := address(i)
		n := &node{
			hidden: address(100 + i), store: filepath.Join(dir, fmt.Sprint("node", i)),
			broker: netip.AddrPortFrom(public, brokerPort).String(), namesrv: netip.AddrPortFrom(public, namesrvPort).String(),
		}
		for _, port := range []uint16{namesrvPort, controllerPort, brokerPort, replicationPort} {
			if err := c.network.proxy(netip.AddrPortFrom(public, port), netip.AddrPortFrom(n.hidden, port)); err != nil {
				return c, err
			}
		}
		if n.Daemon, err = launch.Start(ctx, launch.Options{Binary: binary, Store: n.store, Settings: map[string]string{
			"peers": peers, "bindAddress": n.hidden.String(), "brokerIP1": public.String(),
			"listenPort": fmt.Sprint(brokerPort), "namesrvListenPort": fmt.Sprint(namesrvPort),
			"mappedFileSizeCommitLog": "8MiB", "slaveReadEnable": "true", // so that each replica's own copy is read
		}}); err != nil {
			return c, err
		}
		c.nodes = append(c.nodes, n)
	}
	_, err = c.awaitHealth(ctx)
	return c, err
}

func (c *cluster) close() {
	c.conns.Close()
	for _, n := range c.nodes {
		n.Kill()
		_ = n.saveLog() // only for whoever looks into a failure
	}
	c.network.close()
}

func (n *node) saveLog() error {
	if n.saved == n.Process {
		return nil
	}
	n.saved = n.Process
	f, err := os.OpenFile(n.store+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(n.Logs())
	return errors.Join(err, f.Close(), n.checkLog())
}

func (n *node) checkLog() error {
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: ", `"stack":`} {
		if _, rest, found := strings.Cut(n.Logs(), sign); found {
			return fmt.Errorf("the log of %s has %s%.4000s", n.broker, sign, rest)
		}
	}
	return nil
}

func (n *node) running() bool {
	select {
	case <-n.Exited():
		return false
	default:
		return true
	}
}

func (c *cluster) call(ctx context.Context, addr string, request remoting.Command) (*remoting.Frame, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := c.conns.Call(ctx, addr, request)
	if err != nil {
		return nil, err
	}
	return response, response.Err()
}

// routedMaster asks a node's name server where to send.
func (c *cluster) routedMaster(ctx context.Context, n *node) (string, error) {
	response, err := c.call(ctx, n.namesrv, command(remoting.GetRoute, "topic", plainTopic))
	if err != nil {
		return "", err
	}
	var route remoting.TopicRoute
	if err := json.Unmarshal(remoting.QuoteIntegerKeys(response.Body), &route); err != nil {
		return "", err
	}
	if len(route.Brokers) != 1 || route.Brokers[0].Addrs[remoting.MasterID] == "" {
		return "", errors.New("the route has no master")
	}
	return route.Brokers[0].Addrs[remoting.MasterID], nil
}

// roles is who is what in a healthy cluster.
type roles struct {
	master, leader *node
	followers      []*node
	epoch          uint32
	group          remoting.GroupStatus
}

// awaitHealth waits until all three are in sync under a writable master.
func (c *cluster) awaitHealth(ctx context.Context) (r roles, err error) {
	err = await(ctx, "the cluster to be whole", func() error {
		if at := slices.IndexFunc(c.nodes, func(n *node) bool { return !n.running() }); at >= 0 {
			return fmt.Errorf("%s has ended", c.nodes[at].broker)
		}
		var status remoting.ClusterStatus
		response, err := c.call(ctx, c.nodes[0].broker, remoting.Command{Code: remoting.GetClusterStatus})
		if err != nil {
			return err
		}
		if err := json.Unmarshal(response.Body, &status); err != nil {
			return err
		}
		if len(status.Groups) != 1 || !status.Groups[0].Writable || len(status.Groups[0].InSync) != len(c.nodes) || len(status.Peers) != len(c.nodes) {
			return fmt.Errorf("its status is %s", response.Body)
		}
		r = roles{epoch: status.Groups[0].Epoch, group: status.Groups[0]}
		for i, n := range c.nodes {
			if n.namesrv == status.Leader {
				r.leader = n
			}
			if replica := r.group.Replicas[i]; n.broker == r.group.Master {
				r.master = n
			} else if r.followers = append(r.followers, n); replica.Role != "follower" || replica.Problem != "" {
				return fmt.Errorf("its status is %s", response.Body)
			}
		}
		return nil
	})
	return r, err
}

// await repeats try until it succeeds.
func await(ctx context.Context, what string, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || !wait.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("waiting for %s: %w", what, errors.Join(err, ctx.Err()))
		}
	}
}

// command makes a request from the names and values of its fields.
func command(code int32, pairs ...any) remoting.Command {
	request := remoting.Command{Code: code, Fields: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		request.Fields[fmt.Sprint(pair[0])] = fmt.Sprint(pair[1])
	}
	return request
}
