package catalog

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// ParseAttributeChanges reads "+key=value,-key" into the form that JSON bodies use: {"+key": "value", "-key": ""}.
func ParseAttributeChanges(text string) map[string]string {
	changes := map[string]string{}
	for change := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(change, "=")
		changes[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return changes
}

// changeAttributes takes a key without a sign as one to set, since tools write back what they have read.
func changeAttributes(current, changes map[string]string, check func(key, value string) error) (map[string]string, error) {
	attributes := map[string]string{}
	maps.Copy(attributes, current)
	for key, value := range changes {
		if key, remove := strings.CutPrefix(key, "-"); remove {
			delete(attributes, key)
			continue
		}
		key = strings.TrimPrefix(key, "+")
		if err := check(key, value); err != nil {
			return nil, err
		}
		attributes[key] = value
	}
	return attributes, nil
}

// attribute says what an attribute may be, and whether a value is that.
type attribute struct {
	allowed string
	accepts func(value string) bool
}

func oneOf(words ...string) attribute {
	return attribute{strings.Join(words, ", "), func(value string) bool { return slices.Contains(words, value) }}
}

func duration(allowed string, parse func(string) (time.Duration, bool)) attribute {
	return attribute{allowed, func(value string) bool {
		_, ok := parse(value)
		return ok
	}}
}

func integer(least, most int64) attribute {
	return attribute{fmt.Sprintf("%d to %d", least, most), func(value string) bool {
		n, err := strconv.ParseInt(value, 10, 64)
		return err == nil && least <= n && n <= most
	}}
}

// topicAttributes lists only values that the broker honours.
var topicAttributes = map[string]attribute{
	"message.type":   oneOf("NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE", "MIXED", "UNSPECIFIED"),
	"cleanup.policy": oneOf("DELETE"),
	"queue.type":     oneOf("SimpleCQ", "BatchCQ"),

	remoting.AttributeReserveTime:    duration("hours, a duration from 1s such as 90m or 30d, or -1 for the broker's", remoting.ParseReserveTime),
	remoting.AttributeDedupWindow:    duration("a duration from 1s to 24h such as 2m, or 0 for none", remoting.ParseDedupWindow),
	remoting.AttributeLiteExpiration: duration("minutes or a duration such as 12h, up to 30 days, or -1 for never", remoting.ParseLiteLifetime),
}

var groupAttributes = map[string]attribute{
	"priority.factor": integer(0, 100),

	remoting.AttributeLiteParent:        {"a topic's name", func(name string) bool { return remoting.CheckTopicName(name) == nil }},
	remoting.AttributeLiteModel:         oneOf("Shared", "Exclusive"),
	remoting.AttributeLiteQuota:         integer(-1, math.MaxInt64),
	remoting.AttributeLiteWildcard:      oneOf("true", "false"),
	remoting.AttributeLiteRewindOnLoss:  oneOf("true", "false"),
	remoting.AttributeLiteRewindOnLeave: oneOf("true", "false"),
	"lite.sub.client.max.event.cnt":     integer(10, math.MaxInt64), // sizes a queue that there is no need of here
}

func checkTopicAttribute(key, value string) error {
	return checkAttribute("topic", topicAttributes, key, value)
}

func checkGroupAttribute(key, value string) error {
	return checkAttribute("group", groupAttributes, key, value)
}

func checkAttribute(owner string, table map[string]attribute, key, value string) error {
	a, known := table[key]
	if !known {
		return remoting.Errorf(remoting.InvalidParameter, "%ss have no attribute %.100q; they have %s", owner, key, strings.Join(slices.Sorted(maps.Keys(table)), ", "))
	}
	if !a.accepts(value) {
		return remoting.Errorf(remoting.InvalidParameter, "%s attribute %s may be %s, not %.100q", owner, key, a.allowed, value)
	}
	return nil
}
