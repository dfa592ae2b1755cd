package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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

// topicAttributes lists only values that the broker honours.
var topicAttributes = map[string][]string{
	"message.type":   {"NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "MIXED", "UNSPECIFIED"},
	"cleanup.policy": {"DELETE"},
	"queue.type":     {"SimpleCQ", "BatchCQ"},
	"reserve.time":   {"-1"},
}

func checkTopicAttribute(key, value string) error {
	allowed, known := topicAttributes[key]
	if !known {
		return remoting.Errorf(remoting.InvalidParameter, "topics have no attribute %.100q; they have %s", key, strings.Join(slices.Sorted(maps.Keys(topicAttributes)), ", "))
	}
	if !slices.Contains(allowed, value) {
		return remoting.Errorf(remoting.InvalidParameter, "topic attribute %s may be %s, not %.100q", key, strings.Join(allowed, ", "), value)
	}
	return nil
}

func checkGroupAttribute(key, value string) error {
	if key != "priority.factor" {
		return remoting.Errorf(remoting.InvalidParameter, "groups have no attribute %.100q; they have priority.factor", key)
	}
	if percent, err := strconv.Atoi(value); err != nil || percent < 0 || percent > 100 {
		return remoting.Errorf(remoting.InvalidParameter, "group attribute %s may be 0 to 100, not %.100q", key, value)
	}
	return nil
}
