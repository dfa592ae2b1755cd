package settings

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

// Network answers what [Load] needs to know about addresses.
type Network struct {
	Resolve func(host string) ([]netip.Addr, error)
	Local   func() ([]netip.Addr, error) // of the interfaces that are up
}

// SystemNetwork asks the operating system.
func SystemNetwork() Network { return Network{Resolve: resolve, Local: localAddresses} }

func resolve(host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func localAddresses() ([]netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, device := range interfaces {
		if device.Flags&net.FlagRunning == 0 {
			continue
		}
		addresses, err := device.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				ips = append(ips, prefix.Addr())
			}
		}
	}
	return ips, nil
}

// settleBrokerAddress makes sure that the address given to clients leads to the broker.
func settleBrokerAddress(c *Config, bindGiven bool, network Network) error {
	if c.BrokerHostName != "" {
		ips, err := network.Resolve(c.BrokerHostName)
		if err != nil {
			return fmt.Errorf("brokerIP1=%s does not resolve here, and message ids need its address: %w; set an IP address", c.BrokerHostName, err)
		}
		c.BrokerIP1 = preferredIP(ips, c.BindAddress)
	}
	switch {
	case !c.BrokerIP1.IsValid() && c.BindAddress.IsUnspecified():
		ips, err := network.Local()
		if err != nil {
			return fmt.Errorf("cannot list this machine's addresses: %w; set brokerIP1", err)
		}
		c.BrokerIP1 = preferredIP(slices.DeleteFunc(ips, func(ip netip.Addr) bool {
			return !ip.IsGlobalUnicast() || ip.Is6() && c.BindAddress.Is4()
		}), c.BindAddress)
	case !c.BrokerIP1.IsValid():
		c.BrokerIP1 = c.BindAddress
	case bindGiven: // the two may differ on purpose, behind NAT or a proxy
	case c.BrokerIP1.IsLoopback():
		c.BindAddress = c.BrokerIP1
	default:
		return fmt.Errorf("brokerIP1 sends clients to %s, but Apogee listens only on %s by default; "+
			"to serve a network that you trust, add bindAddress=0.0.0.0 and allowAnonymous=true; to stay on this machine, remove brokerIP1",
			c.BrokerIP1, c.BindAddress)
	}
	return nil
}

// preferredIP picks the bind address, or else the first IPv4 address, or else the first, or else loopback.
func preferredIP(ips []netip.Addr, bind netip.Addr) netip.Addr {
	var best netip.Addr
	for _, ip := range ips {
		if ip = ip.Unmap(); ip == bind {
			return ip
		}
		if !best.IsValid() || ip.Is4() && !best.Is4() {
			best = ip
		}
	}
	if !best.IsValid() {
		return loopback()
	}
	return best
}

// checkPorts explains a clash that would otherwise look like another program's doing.
func checkPorts(c *Config, command Command) error {
	const fastPortGap = 2
	switch {
	case c.ListenPort == 0:
		return nil
	case c.ListenPort <= fastPortGap:
		return fmt.Errorf("listenPort=%d leaves no room for the broker's second port, two below it", c.ListenPort)
	case command == Serve && (c.NamesrvListenPort == c.ListenPort || c.NamesrvListenPort == c.ListenPort-fastPortGap):
		return fmt.Errorf("listenPort=%d gives the broker the ports %d and %d, but the name server has %d; change listenPort or namesrvListenPort",
			c.ListenPort, c.ListenPort, c.ListenPort-fastPortGap, c.NamesrvListenPort)
	}
	return nil
}
