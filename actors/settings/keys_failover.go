package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const (
	keyPeers = "peers"
	maxPeers = 9
	// controllerDistance is how far above a peer's name server its controller listens.
	controllerDistance = 2
)

// Failover is how a cluster chooses its masters.
type Failover struct {
	Peers []string // sorted, each as the host:port of its name server; none without automatic failover
	Peer  string   // the one that this node is, if any
}

func failoverKeys() Section {
	return Section{"Automatic failover", []Key{{
		Name: keyPeers, Important: true, Commands: everyCommand,
		Doc: "The nodes that elect masters, the same list on every node. A port is that of the node's name server, and its controller listens two above",
		Value: typed(func(c *Config) *[]string { return &c.Peers }, "host,host:port,...", parsePeers,
			func(peers []string) string { return strings.Join(peers, ",") }),
	}}}
}

func parsePeers(text string) ([]string, error) {
	var peers []string
	for _, item := range list(text) {
		parsed, err := ParseNameServers(item)
		if err != nil {
			return nil, fmt.Errorf("%.80q is not a peer's address; write host or host:port", item)
		}
		host, port := splitPeer(parsed[0])
		if ip, err := parseIP(host); err == nil && ip.IsUnspecified() || port > math.MaxUint16-controllerDistance {
			return nil, fmt.Errorf("no node can be reached at %.80q", item)
		}
		if slices.Contains(peers, parsed[0]) {
			return nil, fmt.Errorf("%s is listed twice", parsed[0])
		}
		if peers = append(peers, parsed[0]); len(peers) > maxPeers {
			return nil, fmt.Errorf("more than %d peers; further nodes need not be listed", maxPeers)
		}
	}
	slices.Sort(peers)
	return peers, nil
}

func splitPeer(peer string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(peer) // it has been parsed
	port, _ = parseInteger(digits, 0, math.MaxUint16)
	return host, port
}

// settleFailover finds this node among the peers. With portGiven false, it takes its name server's port from the list.
func settleFailover(c *Config, command Command, portGiven bool, network Network) error {
	if len(c.Peers) == 0 {
		return nil
	}
	if command != Broker {
		if err := findPeer(c, portGiven, network); err != nil {
			return err
		}
	}
	switch controller := c.NamesrvListenPort + controllerDistance; {
	case command == Namesrv && c.Peer == "":
		return fmt.Errorf("none of the peers is this name server, at %s port %d", c.BindAddress, c.NamesrvListenPort)
	case command == Namesrv:
		return nil
	case c.ListenPort == 0 || command == Serve && c.NamesrvListenPort == 0:
		return errors.New("a cluster knows its nodes by their ports, so listenPort and namesrvListenPort cannot be 0")
	case c.HAMasterAddress != "":
		return errors.New("the peers choose the master; remove haMasterAddress, or remove peers")
	case !c.SyncFlush:
		return errors.New("automatic failover counts only copies that are on disk; remove flushDiskType=ASYNC_FLUSH, or remove peers")
	case c.Peer != "" && slices.Contains([]int{c.ListenPort - 2, c.ListenPort, c.ListenPort + 1, c.HAListenPort}, controller):
		return fmt.Errorf("the controller needs port %d, two above the name server's, but listenPort=%d or haListenPort takes it", controller, c.ListenPort)
	}
	return nil
}

func findPeer(c *Config, portGiven bool, network Network) error {
	own := []netip.Addr{c.BindAddress, c.BrokerIP1}
	if ip, err := parseIP(c.BrokerIP2); err == nil {
		own = append(own, ip)
	}
	if c.BindAddress.IsUnspecified() {
		local, err := network.Local()
		if err != nil {
			return fmt.Errorf("cannot list this machine's addresses: %w", err)
		}
		own = append(own, local...)
	}
	var matches []string
	for _, peer := range c.Peers {
		host, port := splitPeer(peer)
		ip, err := parseIP(host)
		ips := []netip.Addr{ip}
		if err != nil {
			ips, _ = network.Resolve(host) // another node's name need not resolve before that node is up
		} else if c.BindAddress.IsLoopback() && !ip.IsLoopback() {
			return fmt.Errorf("the peer %s cannot reach this node, which listens on %s; set bindAddress", peer, c.BindAddress)
		}
		isOwn := host == c.BrokerHostName || host == c.BrokerIP2 || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return slices.Contains(own, ip.Unmap()) })
		if isOwn && (!portGiven || port == c.NamesrvListenPort) {
			matches = append(matches, peer)
		}
	}
	if len(matches) > 1 {
		return fmt.Errorf("this node could be any of %s; give it its own bindAddress or namesrvListenPort", strings.Join(matches, ", "))
	}
	if len(matches) == 1 {
		c.Peer = matches[0]
		_, c.NamesrvListenPort = splitPeer(c.Peer)
	}
	return nil
}
