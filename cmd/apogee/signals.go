package main

import (
	"errors"
	"os"

	"github.com/rs/zerolog"
)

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
