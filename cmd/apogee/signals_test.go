package main

import (
	"os"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestSecondSignalAbandonsAStuckDrain(t *testing.T) {
	signals, stuck := make(chan os.Signal, 2), make(chan struct{})
	defer close(stuck)
	signals <- os.Interrupt
	err := runUntilSignalled(signals, zerolog.Nop(), func(stop <-chan struct{}) error {
		<-stop
		signals <- os.Interrupt
		<-stuck
		return nil
	})
	require.ErrorContains(t, err, "second signal")
}

func TestFirstSignalWaitsForTheDrain(t *testing.T) {
	signals := make(chan os.Signal, 1)
	signals <- os.Interrupt
	err := runUntilSignalled(signals, zerolog.Nop(), func(stop <-chan struct{}) error {
		<-stop
		return os.ErrClosed
	})
	require.ErrorIs(t, err, os.ErrClosed)
}
