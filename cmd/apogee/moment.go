package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/netio/admin"
)

// pastForms is for the usage of a flag that [parsePast] reads.
const pastForms = "an age such as 10m or 2d, a local time such as '2026-05-04 13:00' or 13:00, RFC 3339, or earliest"

// parseSpan is [time.ParseDuration] with whole days.
func parseSpan(text string) (time.Duration, error) {
	if count, isDays := strings.CutSuffix(text, "d"); isDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	span, err := time.ParseDuration(text)
	if err != nil || span < 0 {
		return 0, fmt.Errorf("%q is not a length of time such as 30s, 1h30m or 2d", text)
	}
	return span, nil
}

// parseClock reads a date, a time of today, or both. Without an offset it is in the zone of now.
func parseClock(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	for _, candidate := range []string{strings.Replace(text, "T", " ", 1), now.Format(time.DateOnly) + " " + text} {
		for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if at, err := time.ParseInLocation(layout, candidate, now.Location()); err == nil {
				return at, nil
			}
		}
	}
	return now, fmt.Errorf("%q is not a time such as '2026-05-04 13:00', 13:00 or 2026-05-04T13:00:00Z", text)
}

// parsePast reads one of [pastForms] as epoch milliseconds.
func parsePast(text string, now time.Time) (int64, error) {
	if text = strings.TrimSpace(text); text == "earliest" {
		return admin.Earliest, nil
	}
	at, err := parseClock(text, now)
	if age, notAge := parseSpan(text); notAge == nil && text != "0" { // 0 may mean the start as well as now
		at, err = now.Add(-age), nil
	}
	switch {
	case err != nil:
		return 0, fmt.Errorf("%q is not %s", text, pastForms)
	case at.After(now):
		return 0, fmt.Errorf("%s is in the future", at.Format(time.RFC3339))
	}
	return max(at.UnixMilli(), admin.Earliest), nil
}

// span words milliseconds to two units, or is empty for none.
func span(millis int64) string {
	const day = 24 * time.Hour
	switch d := time.Duration(millis) * time.Millisecond; {
	case d <= 0:
		return ""
	case d < time.Second:
		return d.String()
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	case d < day:
		return strings.TrimSuffix(d.Truncate(time.Minute).String(), "0s")
	default:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	}
}
