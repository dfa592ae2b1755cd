package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// longestDuration leaves room to add any setting to a clock reading in nanoseconds.
	longestDuration = 36500 * day
)

// duration reads a bare number in the unit that RocketMQ gives the key, or a number with its own unit.
func duration(field func(*Config) *time.Duration, unit, least time.Duration) Value {
	allowed := map[time.Duration]string{time.Millisecond: "milliseconds", time.Second: "seconds", time.Hour: "hours"}[unit] + ", or a duration"
	if least > 0 {
		allowed += ", from " + formatDuration(least)
	}
	return typed(field, allowed, func(text string) (time.Duration, error) {
		d, err := multiple(text, unit)
		if err != nil {
			d, err = parseDuration(strings.ReplaceAll(text, " ", ""))
		}
		if err != nil || d < least {
			return 0, errNotAllowed
		}
		return d, nil
	}, func(d time.Duration) string {
		if d%unit == 0 {
			return decimal(int64(d / unit))
		}
		return formatDuration(d)
	})
}

func multiple(text string, unit time.Duration) (time.Duration, error) {
	n, err := parseInteger(text, 0, int64(longestDuration/unit))
	return time.Duration(n) * unit, err
}

func parseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	if days, found := strings.CutSuffix(text, "d"); found {
		return multiple(days, day)
	}
	d, err := time.ParseDuration(text)
	if err != nil || d > longestDuration {
		return 0, errNotAllowed
	}
	return d, nil
}

// formatDuration uses one unit, as RocketMQ's delay levels do.
func formatDuration(d time.Duration) string {
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		if d%unit == 0 {
			return decimal(int64(d/unit)) + "dhms"[i:i+1]
		}
	}
	return d.String()
}

func durations(field func(*Config) *[]time.Duration) Value {
	const most = 1000
	return typed(field, "1 to 1000 durations with units, separated by spaces", func(text string) ([]time.Duration, error) {
		items := list(text)
		if len(items) == 0 || len(items) > most {
			return nil, errNotAllowed
		}
		parsed := make([]time.Duration, len(items))
		for i, item := range items {
			var err error
			if parsed[i], err = parseDuration(item); err != nil || parsed[i] < 0 {
				return nil, errNotAllowed
			}
		}
		return parsed, nil
	}, func(ds []time.Duration) string { return join(ds, " ", formatDuration) })
}

func hoursOfDay(field func(*Config) *[]int) Value {
	return typed(field, "hours from 00 to 23 such as 04;16, or * for any", func(text string) ([]int, error) {
		if text == "*" {
			return nil, nil
		}
		var hours []int
		for _, item := range list(text) {
			hour, err := strconv.Atoi(item)
			if err != nil || hour < 0 || hour > 23 {
				return nil, errNotAllowed
			}
			hours = append(hours, hour)
		}
		if len(hours) == 0 {
			return nil, errNotAllowed
		}
		slices.Sort(hours)
		return slices.Compact(hours), nil
	}, func(hours []int) string {
		if len(hours) == 0 {
			return "*"
		}
		return join(hours, ";", func(hour int) string { return fmt.Sprintf("%02d", hour) })
	})
}
