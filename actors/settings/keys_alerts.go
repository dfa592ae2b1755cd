package settings

import (
	"errors"
	"math"
	"net/url"
	"strings"
	"time"
)

// The built-in alerts.
const (
	AlertLag         = "consumer_lag"
	AlertDeadLetters = "dead_letters"
	AlertDisk        = "disk_full"
	AlertReplica     = "replica_out_of_sync"
	AlertRestarts    = "actor_restarts"
	AlertMismatch    = "subscription_mismatch"
)

// AlertNames lists the built-in alerts.
func AlertNames() []string {
	return []string{AlertLag, AlertDeadLetters, AlertDisk, AlertReplica, AlertRestarts, AlertMismatch}
}

// Alerts is when they fire, and who is told.
type Alerts struct {
	AlertWebhook      string
	AlertsOff         []string
	AlertLagAge       time.Duration
	AlertDeadLetters  int
	AlertDiskPercent  int
	AlertOutOfSyncFor time.Duration
	AlertMismatchFor  time.Duration
	AlertRestarts     int
	AlertWindow       time.Duration
}

// alertThresholds are the keys of this section that may change while a broker runs.
func alertThresholds() []string {
	return []string{"alertDeadLetters", "alertDiskPercent", "alertLagAge", "alertMismatchFor", "alertOutOfSyncFor", "alertRestarts", "alertWindow"}
}

func alertKeys() Section {
	return Section{"Alerts", []Key{
		{
			Name: "alertWebhook", Commands: everyCommand,
			Doc:   "Where to post an alert as it fires and as it resolves",
			Value: webhook(func(c *Config) *string { return &c.AlertWebhook }),
		},
		{
			Name: "alertsOff", Commands: everyCommand,
			Doc:   "Alerts that never fire",
			Value: someOf(func(c *Config) *[]string { return &c.AlertsOff }, AlertNames()...),
		},
		{
			Name: "alertLagAge", Default: "5m", Commands: withBroker,
			Doc:   "Age of a group's oldest unconsumed message at which consumer_lag fires",
			Value: duration(func(c *Config) *time.Duration { return &c.AlertLagAge }, time.Second, time.Millisecond),
		},
		{
			Name: "alertDeadLetters", Default: "1", Commands: withBroker,
			Doc:   "New dead letters of a group, within alertWindow, at which dead_letters fires",
			Value: integer(func(c *Config) *int { return &c.AlertDeadLetters }, 1, math.MaxInt32),
		},
		{
			Name: "alertDiskPercent", Default: "85", Commands: withBroker,
			Doc:   "How full the store's disk is when disk_full fires",
			Value: integer(func(c *Config) *int { return &c.AlertDiskPercent }, 1, 100),
		},
		{
			Name: "alertOutOfSyncFor", Default: "1m", Commands: withBroker,
			Doc:   "How long a replica is out of sync before replica_out_of_sync fires",
			Value: duration(func(c *Config) *time.Duration { return &c.AlertOutOfSyncFor }, time.Second, 0),
		},
		{
			Name: "alertMismatchFor", Default: "2m", Commands: withBroker,
			Doc:   "How long a group's members subscribe differently before subscription_mismatch fires",
			Value: duration(func(c *Config) *time.Duration { return &c.AlertMismatchFor }, time.Second, 0),
		},
		{
			Name: "alertRestarts", Default: "3", Commands: everyCommand,
			Doc:   "Restarts of one actor, within alertWindow, at which actor_restarts fires",
			Value: integer(func(c *Config) *int { return &c.AlertRestarts }, 1, math.MaxInt32),
		},
		{
			Name: "alertWindow", Default: "10m", Commands: everyCommand,
			Doc:   "How far back dead letters and restarts count",
			Value: duration(func(c *Config) *time.Duration { return &c.AlertWindow }, time.Second, time.Millisecond),
		},
	}}
}

// webhook never prints its value, nor quotes it in an error, since such a URL holds a token.
func webhook(field func(*Config) *string) Value {
	return typed(field, "an http or https URL", func(text string) (string, error) {
		u, err := url.Parse(text)
		if text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "") {
			return "", errors.New("write a URL that starts with http:// or https://")
		}
		return text, nil
	}, func(text string) string {
		if text == "" {
			return ""
		}
		return Hidden
	})
}

func someOf(field func(*Config) *[]string, words ...string) Value {
	return typed(field, "any of "+strings.Join(words, ", "), func(text string) (chosen []string, err error) {
		for _, item := range list(text) {
			word, err := pick(words, item)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, word)
		}
		return chosen, nil
	}, func(chosen []string) string { return strings.Join(chosen, ",") })
}
