//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/actors/daemon"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/storage"
)

// Files beside a node's store.
const (
	journalSuffix = ".unsynced"
	// While this one exists, the node kills itself when it truncates its log: after as many changes to files as it says.
	tripwireSuffix = ".tripwire"
)

func isNode() bool { return len(os.Args) > 1 && os.Args[1] == "serve" }

// runNode is `apogee serve`, on a disk that can lose what was not synced.
func runNode() (status int) {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func serve() error {
	var flags settings.Source
	for _, arg := range os.Args[2:] {
		name, text, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		flags = append(flags, settings.Assignment{Name: name, Text: text, Origin: arg})
	}
	config, _, err := settings.Load(settings.Serve, settings.SystemNetwork(), flags)
	if err != nil {
		return err
	}
	files, err := newVolatileDisk(config.StorePathRootDir + journalSuffix)
	if err != nil {
		return err
	}
	log := zerolog.New(os.Stderr).Level(zerolog.InfoLevel).Hook(zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, message string) {
		event.Str("time", time.Now().Format("15:04:05.000"))
		if strings.HasPrefix(message, "dropping the end of the log") {
			text, _ := os.ReadFile(config.StorePathRootDir + tripwireSuffix) // it is usually absent
			if changes, err := strconv.Atoi(string(text)); err == nil {
				files.dieAfter(changes)
			}
		}
	}))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	d, err := daemon.Start(config, daemon.Combined, log, daemon.WithStore(func(o *storage.Options) { o.FS = files }))
	if err != nil {
		return err
	}
	log.Info().Stringer("namesrv", d.NamesrvAddr()).Stringer("broker", d.BrokerAddr()).Msg("listening")
	select {
	case <-ctx.Done():
	case err = <-d.Failed():
	}
	return errors.Join(err, d.Close())
}
