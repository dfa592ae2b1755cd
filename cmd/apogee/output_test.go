package main

import (
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestLoggedTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "订单\x1b[2J\nforged"
	var out strings.Builder
	writer := consoleWriter(&out)
	writer.NoColor = true
	log := zerolog.New(writer)
	log.Info().Str("topic", hostile).Str(zerolog.ErrorFieldName, hostile).Msg(hostile)
	require.Equal(t, 3, strings.Count(out.String(), `订单\x1b[2J\nforged`), out.String())
}
