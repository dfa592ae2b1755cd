package remoting

import (
	"math"
	"strconv"
	"time"
)

// Requests about lite topics.
const (
	NotifyUnsubscribeLite = 200073 // from the broker
	GetBrokerLiteInfo     = 200074
	GetParentTopicInfo    = 200075
	GetLiteTopicInfo      = 200076
	GetLiteClientInfo     = 200077
	GetLiteGroupInfo      = 200078
	TriggerLiteDispatch   = 200079
)

// Statuses for limits on lite topics.
const (
	TooManyLiteTopics        = 2017
	TooManyLiteSubscriptions = 2018
)

// PropertyLiteTopic names a message's lite topic.
const PropertyLiteTopic = "__LITE_TOPIC"

// MaxLiteTopicName is in bytes.
const MaxLiteTopicName = 64

// Attributes of parent topics, and of the groups that consume their lite topics.
const (
	AttributeLiteExpiration    = "lite.topic.expiration"
	AttributeLiteParent        = "lite.bind.topic"
	AttributeLiteModel         = "lite.sub.model"
	AttributeLiteQuota         = "lite.sub.client.quota"
	AttributeLiteWildcard      = "lite.sub.wildcard"
	AttributeLiteRewindOnLoss  = "lite.sub.reset.offset.exclusive"
	AttributeLiteRewindOnLeave = "lite.sub.reset.offset.unsubscribe"
)

// CheckLiteTopicName says why a name cannot be a lite topic's.
func CheckLiteTopicName[T string | []byte](name T) error {
	valid := len(name) > 0 && len(name) <= MaxLiteTopicName
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
	}
	if !valid {
		return Errorf(MessageIllegal, "a lite topic's name is 1 to %d letters, digits, _ or -, not %.100q", MaxLiteTopicName, string(name))
	}
	return nil
}

// HasLiteTopics tells whether the topic is a parent.
func (c *TopicConfig) HasLiteTopics() bool { return c.Attributes["message.type"] == "LITE" }

// LiteLifetime is how long a lite topic outlives its last message, or 0 for ever.
func (c *TopicConfig) LiteLifetime() time.Duration {
	return c.duration(AttributeLiteExpiration, ParseLiteLifetime)
}

// ParseLiteLifetime reads minutes or a duration. It returns 0 for ever.
func ParseLiteLifetime(text string) (d time.Duration, ok bool) {
	const longest = 30 * 24 * time.Hour
	if minutes, err := strconv.ParseInt(text, 10, 24); err == nil {
		d = time.Duration(max(minutes, 0)) * time.Minute
		return d, minutes >= -1 && d <= longest
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && 0 < d && d <= longest
}

// LiteGroup is what a group's attributes say about lite topics.
type LiteGroup struct {
	Parent        string // empty for a group that consumes none
	Exclusive     bool
	Wildcard      bool
	RewindOnLoss  bool
	RewindOnLeave bool
	Quota         int32 // of each client's lite topics
}

// ConsumesLiteTopics tells whether the group is bound to a parent.
func (c *GroupConfig) ConsumesLiteTopics() bool { return c.Attributes[AttributeLiteParent] != "" }

// Lite reads the group's attributes.
func (c *GroupConfig) Lite() LiteGroup {
	const usualQuota = 2000
	a := c.Attributes
	wildcard, hasWildcard := a[AttributeLiteWildcard]
	g := LiteGroup{
		Parent: a[AttributeLiteParent], Exclusive: a[AttributeLiteModel] == "Exclusive", Wildcard: hasWildcard && wildcard != "false",
		RewindOnLoss: a[AttributeLiteRewindOnLoss] == "true", RewindOnLeave: a[AttributeLiteRewindOnLeave] == "true", Quota: usualQuota,
	}
	if text, set := a[AttributeLiteQuota]; set {
		g.Quota = math.MaxInt32
		if quota, err := strconv.ParseInt(text, 10, 32); err == nil && quota >= 0 {
			g.Quota = int32(quota)
		}
	}
	return g
}
