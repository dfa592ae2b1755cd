package main

import (
	"encoding/json"
	"errors"
	"io"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/ephemeral"
	"github.com/apogee-mq/apogee/actors/settings"
)

// runEphemeral also cleans up when its terminal closes, and outlives the reader of its output.
func runEphemeral(config settings.Config, out io.Writer, log zerolog.Logger, ready func(*daemon.Daemon)) error {
	signal.Ignore(syscall.SIGPIPE)
	signals, release := stopSignals(syscall.SIGHUP)
	defer release()
	return runUntilSignalled(signals, log, func(stop <-chan struct{}) error {
		s, err := ephemeral.Run(config, log)
		if err != nil {
			return err
		}
		ready(s.Daemon())
		if err = json.NewEncoder(out).Encode(s); err == nil {
			err = awaitEnd(s.Daemon(), stop)
		}
		return errors.Join(err, s.Close())
	})
}
