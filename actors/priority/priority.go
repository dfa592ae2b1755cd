// Package priority makes each queue of a topic one level of priority.
package priority

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Property holds a message's priority, from 0 up.
const Property = "_SYS_MSG_PRIORITY_"

// Rule sends a message to the queue of its priority. It must run after the rules for transactions and timers:
// those kinds of message, like ordered ones, have no priority.
func Rule(d *messages.Draft) error {
	value := d.Properties.Get(Property)
	switch {
	case value == nil || d.InBatch || bytes.HasPrefix(d.Topic, []byte(remoting.RetryPrefix)):
		return nil
	case d.Kind != entry.Message || d.Properties.Get(record.PropertyShardingKey) != nil:
		d.Properties = d.Properties.Without(Property)
		return nil
	}
	level, ok := remoting.ParseInt(value)
	if !ok || level < 0 {
		return remoting.Errorf(remoting.MessageIllegal, "a priority (%s) is an integer from 0 up, not %.40q", Property, value)
	}
	d.QueueID, d.ClampQueue = int32(min(level, math.MaxInt32)), true
	return nil
}

// Applies tells whether a pop goes by priority. A group's priority.factor is the percentage of its pops that do.
func Applies(topic *state.Topic, group *remoting.GroupConfig) bool {
	if group == nil || topic.Attributes["message.type"] != "PRIORITY" {
		return false
	}
	factor, set := group.Attributes["priority.factor"]
	if !set {
		return true
	}
	percent, _ := strconv.Atoi(factor) // the catalog has checked it
	return rand.N(100) < percent
}

// Walk is the most urgent of a topic's queues, and the step to the next.
func Walk(queues int32, ascending bool) (first, step int32) {
	if ascending {
		return queues - 1, -1
	}
	return 0, 1
}
