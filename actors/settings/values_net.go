package settings

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const (
	defaultNamesrvPort = "9876"
	// DefaultNameServer is where a name server listens when nothing is set.
	DefaultNameServer = "127.0.0.1:" + defaultNamesrvPort
)

func port(field func(*Config) *int) Value { return integer(field, 0, math.MaxUint16) }

func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	if err != nil {
		return netip.Addr{}, errNotAllowed
	}
	return ip.Unmap(), nil
}

func localIP(field func(*Config) *netip.Addr) Value {
	return typed(field, "an IP address, or localhost", func(text string) (netip.Addr, error) {
		if strings.EqualFold(text, "localhost") {
			return loopback(), nil
		}
		return parseIP(text)
	}, netip.Addr.String)
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// isHostName is false for a mistyped IPv4 address, which no resolver should be asked about.
func isHostName(text string) bool {
	const others = "0123456789.-_"
	text = strings.ToLower(text)
	return len(text) <= 253 && strings.Trim(text, others) != "" && strings.Trim(text, others+"abcdefghijklmnopqrstuvwxyz") == ""
}

// advertisedHost leaves a host name for [Load] to resolve.
func advertisedHost() Value {
	return Value{
		Allowed: "an IP address or host name that clients can dial, without a port",
		parse: func(c *Config, text string) error {
			ip, err := parseIP(text)
			switch {
			case err == nil && !ip.IsUnspecified() && !ip.IsMulticast():
				c.BrokerIP1, c.BrokerHostName = ip, ""
			case err != nil && isHostName(text):
				c.BrokerIP1, c.BrokerHostName = netip.Addr{}, strings.ToLower(text)
			default:
				return errNotAllowed
			}
			return nil
		},
		print: func(c *Config) string { return cmp.Or(c.BrokerHostName, c.BrokerIP1.String()) },
	}
}

// ParseNameServers reads RocketMQ's list of name servers, "host:port;host:port".
func ParseNameServers(text string) ([]string, error) {
	var addresses []string
	for _, item := range list(text) {
		host, port, err := net.SplitHostPort(item)
		if err != nil {
			host, port = item, defaultNamesrvPort
		}
		ip, notIP := parseIP(host)
		if notIP == nil {
			host = ip.String()
		}
		number, err := parseInteger(port, 1, math.MaxUint16)
		if err != nil || notIP != nil && !isHostName(host) {
			return nil, fmt.Errorf("%.80q is not a name server's address; write host:port;host:port", item)
		}
		if address := net.JoinHostPort(strings.ToLower(host), decimal(number)); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
		if len(addresses) > maxNameServers {
			return nil, fmt.Errorf("more than %d name servers", maxNameServers)
		}
	}
	return addresses, nil
}

const maxNameServers = 64

func nameServers(field func(*Config) *[]string) Value {
	return typed(field, "host:port;host:port", ParseNameServers, func(addresses []string) string { return strings.Join(addresses, ";") })
}
