package web

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Hosts is the names that a port answers to. A site that points its own name at this machine gets a browser to
// treat the port as its own, and only the name gives it away. IP addresses and localhost always pass.
type Hosts struct {
	Names []string // in lower case; "*" for any
	// Private also passes the names that nobody can register, such as a container's.
	Private bool
}

// Allow checks a Host header.
func (h Hosts) Allow(hostPort string) bool {
	name := strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" || slices.Contains(h.Names, name) || slices.Contains(h.Names, "*") {
		return true
	}
	dot := strings.LastIndexByte(name, '.')
	return h.Private && (dot < 0 || slices.Contains([]string{".local", ".internal", ".svc"}, name[dot:]))
}
