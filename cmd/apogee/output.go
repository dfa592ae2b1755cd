package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// newLogger writes readable lines to a terminal, and JSON to anything else.
func newLogger(out io.Writer) zerolog.Logger { return timestamped(logWriter(out)) }

// newStartingLogger holds routine lines back until release, so that the welcome comes first. A slow start is not kept silent.
func newStartingLogger(out io.Writer) (log zerolog.Logger, release func()) {
	const slowStart = 5 * time.Second
	held := &zerolog.TriggerLevelWriter{Writer: logWriter(out), ConditionalLevel: zerolog.InfoLevel, TriggerLevel: zerolog.Disabled}
	release = func() { _ = held.Trigger() } // a log has nowhere to report its own failure
	time.AfterFunc(slowStart, release)
	return timestamped(held), release
}

func logWriter(out io.Writer) io.Writer {
	if file, is := out.(*os.File); is && term.IsTerminal(int(file.Fd())) {
		out = consoleWriter(out)
	}
	return zerolog.SyncWriter(out)
}

func timestamped(out io.Writer) zerolog.Logger {
	return zerolog.New(out).Hook(zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str(zerolog.TimestampFieldName, time.Now().Format("2006-01-02T15:04:05.000Z07:00"))
	}))
}

func consoleWriter(out io.Writer) zerolog.ConsoleWriter {
	return zerolog.ConsoleWriter{Out: out, TimeFormat: time.TimeOnly, FormatPrepare: func(fields map[string]any) error {
		// The library quotes the other fields itself.
		if message, is := fields[zerolog.MessageFieldName].(string); is {
			fields[zerolog.MessageFieldName] = printable(message)
		}
		return nil
	}}
}

// printable escapes whatever in a client's or server's text could drive a terminal or break a table.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
