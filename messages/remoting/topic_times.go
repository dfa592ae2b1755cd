package remoting

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// PurgeTopic is Apogee's request to drop a topic's messages. It has the field topic, and optionally before, in epoch
// milliseconds. The response's field purged counts them.
const PurgeTopic = 9144

// PurgeEverything is the time before which a purge takes all messages.
const PurgeEverything = math.MaxInt64

// Topic attributes that are lengths of time.
const (
	AttributeReserveTime = "reserve.time"
	AttributeDedupWindow = "dedup.window"
)

// MaxDedupWindow bounds how much of the key index one send searches.
const MaxDedupWindow = 24 * time.Hour

// ParseReserveTime reads hours, whole days such as 30d, or a duration. It returns 0 for the values that leave it to the broker.
func ParseReserveTime(text string) (d time.Duration, ok bool) {
	if hours, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(min(max(hours, 0), int64(math.MaxInt64/time.Hour))) * time.Hour, hours >= -1
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil && days > 0
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= time.Second
}

// ParseDedupWindow reads a duration. It returns 0 for none.
func ParseDedupWindow(text string) (d time.Duration, ok bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && (d == 0 || time.Second <= d && d <= MaxDedupWindow)
}

// ReserveTime is how long the topic keeps messages, or 0 if the broker's setting says.
func (c *TopicConfig) ReserveTime() time.Duration {
	return c.duration(AttributeReserveTime, ParseReserveTime)
}

// DedupWindow is how long the topic stores no second message with a unique key, or 0.
func (c *TopicConfig) DedupWindow() time.Duration {
	return c.duration(AttributeDedupWindow, ParseDedupWindow)
}

func (c *TopicConfig) duration(attribute string, parse func(string) (time.Duration, bool)) (d time.Duration) {
	if text, set := c.Attributes[attribute]; set {
		d, _ = parse(text) // checked when it was set
	}
	return d
}
