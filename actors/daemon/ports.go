package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/cluster/ports"
)

// vipDistance is how far below the broker's port RocketMQ's "VIP channel" dials.
const vipDistance = 2

// bindBroker opens the broker's port and its VIP port. That comes before the broker exists, since the port goes into
// every message id.
func (d *Daemon) bindBroker() (main, vip *net.TCPListener, err error) {
	if main, vip, err = ports.BindPair(d.bindAddr(d.cfg.ListenPort), vipDistance); err != nil {
		return nil, nil, fmt.Errorf("starting the broker: %w", err)
	}
	d.onClose(always(func() { _, _ = main.Close(), vip.Close() })) // their server may have
	return main, vip, nil
}

func (d *Daemon) bindAddr(port int) netip.AddrPort {
	return netip.AddrPortFrom(d.cfg.BindAddress, uint16(port))
}

// tryPortsForNewStore keeps a start that is going to fail on a port in use from leaving an empty store behind.
func (d *Daemon) tryPortsForNewStore() error {
	if _, err := os.Stat(d.store.Dir); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	type use struct {
		doing string
		port  int
	}
	uses := []use{
		{"starting the broker", d.cfg.ListenPort}, {"starting the broker", d.cfg.ListenPort - vipDistance},
		{"opening " + settings.KeyGRPCServerPort, int(d.cfg.GRPCServerPort)}, {"opening " + settings.KeyHTTPListenPort, int(d.cfg.HTTPListenPort)},
	}
	if d.role == Combined {
		uses = slices.Insert(uses, 0, use{"starting the name server", d.cfg.NamesrvListenPort})
	}
	for _, u := range uses {
		if u.port <= 0 { // off, or any free one
			continue
		}
		if err := ports.TryBind(d.bindAddr(u.port)); err != nil {
			return fmt.Errorf("%s: %w", u.doing, err)
		}
	}
	return nil
}

// listenBeside opens the port that a key names, until the daemon closes. It returns nil for one that is off.
func (d *Daemon) listenBeside(key string, port settings.SidePort, usual int) (*net.TCPListener, error) {
	number := int(port)
	switch {
	case port == settings.NoPort:
		return nil, nil
	case port == settings.AutoPort && d.mainPort() == 0:
		number = 0
	case port == settings.AutoPort:
		number = usual
	}
	listener, err := ports.Bind(d.bindAddr(number))
	if port == settings.AutoPort && errors.Is(err, syscall.EADDRINUSE) {
		if listener, err = ports.Bind(d.bindAddr(0)); err == nil {
			d.log.Warn().Stringer("address", listener.Addr()).Msgf("port %d is taken, so a free one is used; set %s to keep to one", usual, key)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", key, err)
	}
	d.onClose(always(func() { _ = listener.Close() })) // its server may have
	return listener, nil
}

// addrOf is zero for a port that is off.
func (d *Daemon) addrOf(listener *net.TCPListener) netip.AddrPort {
	if listener == nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(d.cfg.BindAddress, ports.Of(listener))
}

func (d *Daemon) mainPort() int {
	if d.role == NameServerOnly {
		return d.cfg.NamesrvListenPort
	}
	return d.cfg.ListenPort
}

// Dialable is how this machine reaches an address that it listens on, or empty for none.
func Dialable(address netip.AddrPort) string {
	switch {
	case !address.IsValid():
		return ""
	case address.Addr().IsUnspecified():
		return fmt.Sprintf("127.0.0.1:%d", address.Port())
	}
	return address.String()
}
