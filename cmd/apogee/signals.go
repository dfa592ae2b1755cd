package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
)

// stopSignals catches Ctrl-C, SIGTERM and any more, until they are released.
func stopSignals(more ...os.Signal) (caught <-chan os.Signal, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, append(more, os.Interrupt, syscall.SIGTERM)...)
	return signals, func() { signal.Stop(signals) }
}

// runUntilSignalled asks run to stop at the first signal, and abandons it at the second.
func runUntilSignalled(signals <-chan os.Signal, log zerolog.Logger, run func(stop <-chan struct{}) error) error {
	stop, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- run(stop) }()
	select {
	case err := <-ended:
		return err
	case received := <-signals:
		log.Info().Stringer("signal", received).Msg("finishing the work in progress; signal again to stop at once")
		close(stop)
	}
	select {
	case err := <-ended:
		return err
	case <-signals:
		return errors.New("stopped at once by a second signal")
	}
}
