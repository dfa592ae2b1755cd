package main

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/settings"
)

// runDaemon returns when the daemon has drained after a signal, or has failed.
func runDaemon(config settings.Config, command settings.Command, log zerolog.Logger) error {
	role := map[settings.Command]daemon.Role{
		settings.Serve: daemon.Combined, settings.Namesrv: daemon.NameServerOnly, settings.Broker: daemon.BrokerOnly,
	}[command]
	limitHeadroom()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)

	return runUntilSignalled(signals, log, func(stop <-chan struct{}) error {
		d, err := daemon.Start(config, role, log)
		if err != nil {
			return err
		}
		announce(log, config, d)
		select {
		case <-stop:
			return d.Close()
		case err := <-d.Failed():
			return errors.Join(fmt.Errorf("the daemon gave up: %w", err), d.Close())
		}
	})
}

// announce logs where the daemon listens. Scripts wait for this line, so no log level hides it.
func announce(log zerolog.Logger, config settings.Config, d *daemon.Daemon) {
	namesrv, broker := d.NamesrvAddr(), d.BrokerAddr()
	log = log.Level(zerolog.InfoLevel)
	line := log.Info()
	var next string
	if broker.IsValid() {
		line.Stringer("broker", broker).Str("store", config.StorePathRootDir)
	}
	switch {
	case !namesrv.IsValid():
		next = "apogee bench -n " + slices.Concat(config.NamesrvAddr, config.Peers)[0]
	case broker.IsValid():
		next = "apogee bench -n " + dialable(namesrv)
	default:
		next = "apogee broker -n " + dialable(namesrv)
	}
	if namesrv.IsValid() {
		line.Stringer("namesrv", namesrv)
	}
	if d.GRPCAddr().IsValid() {
		line.Stringer("grpc", d.GRPCAddr())
	}
	if d.HTTPAddr().IsValid() {
		line.Stringer("http", d.HTTPAddr())
	}
	if !d.HTTPAddr().IsValid() || !broker.IsValid() {
		line.Msgf("Apogee is listening; try `%s`", next)
		return
	}
	line.Msgf("Apogee is listening; open the console at %s, or try `%s`", consoleURL(config, d.HTTPAddr()), next)
}

func consoleURL(config settings.Config, address netip.AddrPort) string {
	if config.TLSMode == settings.TLSEnforcing {
		return "https://" + dialable(address)
	}
	return "http://" + dialable(address)
}

func dialable(address netip.AddrPort) string {
	if address.Addr().IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", address.Port())
	}
	return address.String()
}
