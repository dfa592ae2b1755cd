package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 5, 4, 13, 30, 0, 0, time.FixedZone("", 8*3600))
	for text, age := range map[string]time.Duration{
		"10m": 10 * time.Minute, "2d": 48 * time.Hour, "13:00": 30 * time.Minute, " 9:30:00 ": 4 * time.Hour, "2026-05-04": 810 * time.Minute,
		"2026-05-04 13:29": time.Minute, "2026-05-04T13:29:30": 30 * time.Second, "2026-05-04T05:00:00Z": 30 * time.Minute,
	} {
		at, err := parsePast(text, now)
		require.NoError(t, err, text)
		require.Equal(t, now.Add(-age).UnixMilli(), at, text)
	}
	for _, text := range []string{"", "0", "10", "-5m", "14:00", "yesterday", "2026-13-01"} {
		_, err := parsePast(text, now)
		require.Error(t, err, text)
	}
}
