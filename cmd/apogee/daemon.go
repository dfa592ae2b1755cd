package main

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/settings"
)

// runDaemon returns when the daemon has drained after a signal, or has failed.
func runDaemon(config settings.Config, command settings.Command, log zerolog.Logger, ready func(*daemon.Daemon)) error {
	role := map[settings.Command]daemon.Role{
		settings.Serve: daemon.Combined, settings.Namesrv: daemon.NameServerOnly, settings.Broker: daemon.BrokerOnly,
	}[command]
	signals, release := stopSignals()
	defer release()

	return runUntilSignalled(signals, log, func(stop <-chan struct{}) error {
		d, err := daemon.Start(config, role, log)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%w\nanother program has that port, perhaps RocketMQ or another Apogee; stop it, or choose another port", err)
		}
		if err != nil {
			return err
		}
		ready(d)
		return errors.Join(awaitEnd(d, stop), d.Close())
	})
}

func awaitEnd(d *daemon.Daemon, stop <-chan struct{}) error {
	select {
	case <-stop:
		return nil
	case err := <-d.Failed():
		return fmt.Errorf("the daemon gave up: %w", err)
	}
}

// announce logs where the daemon listens. Scripts wait for this line, so no log level hides it or holds it back.
func announce(log zerolog.Logger, config settings.Config, d *daemon.Daemon) {
	namesrv, broker := d.NamesrvAddr(), d.BrokerAddr()
	line := log.Log().Stringer(zerolog.LevelFieldName, zerolog.InfoLevel)
	var next string
	if broker.IsValid() {
		line.Stringer("broker", broker).Str("store", config.StorePathRootDir)
	}
	switch {
	case !namesrv.IsValid():
		next = "apogee bench -n " + slices.Concat(config.NamesrvAddr, config.Peers)[0]
	case broker.IsValid():
		next = "apogee bench -n " + daemon.Dialable(namesrv)
	default:
		next = "apogee broker -n " + daemon.Dialable(namesrv)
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
		return "https://" + daemon.Dialable(address)
	}
	return "http://" + daemon.Dialable(address)
}
