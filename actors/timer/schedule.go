package timer

import (
	"math"
	"time"

	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// Properties that ask for a delay. Of several, the first here counts.
const (
	PropertyLevel        = "DELAY"
	PropertyDelaySeconds = "TIMER_DELAY_SEC"
	PropertyDelayMillis  = "TIMER_DELAY_MS"
	PropertyDeliverAt    = "TIMER_DELIVER_MS"

	propertyCancels = "TIMER_DEL_UNIQKEY"
)

// ReceiptHandle is where a send's receipt has the handle for [Timers.Recall].
const ReceiptHandle = "recallHandle"

const never = math.MaxInt64

// Properties lists those that give a send a meaning here.
func Properties() []string {
	return []string{PropertyLevel, PropertyDelaySeconds, PropertyDelayMillis, PropertyDeliverAt, propertyCancels}
}

// LevelDue is when a message of a delay level, from 1, is due. A level beyond the last means the last.
func LevelDue(cfg *settings.Config, level int64, now time.Time) int64 {
	levels := cfg.MessageDelayLevel
	return roundUp(now.Add(levels[min(level, int64(len(levels)))-1]))
}

// AppendParked encodes a message that the broker itself puts in a topic at a time, in epoch milliseconds.
func AppendParked(dst []byte, topic *state.Topic, m record.Message, due int64) []byte {
	m.Topic = []byte(topic.Name)
	return entry.AppendRecord(dst, entry.Timer, topic.ID, &m, nil, entry.TimerTrailer(due, nil))
}

func roundUp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// park is the rule for sends.
func (t *Timers) park(d *messages.Draft) error {
	cfg, asked := t.broker.Config(), readDelay(d.Properties)
	due, byLevel, err := asked.due(cfg, time.Now())
	if err != nil || due == 0 {
		return err
	}
	if d.Kind != entry.Message {
		return remoting.Errorf(remoting.MessageIllegal, "a transactional message cannot be delayed")
	}
	var recallKey []byte
	if !byLevel && !d.InBatch {
		recallKey = asked.uniqueKey
		d.Receipt = map[string]string{ReceiptHandle: handle{d.Topic, []byte(cfg.BrokerName), due, recallKey}.encode()}
	}
	d.Kind, d.Trailer = entry.Timer, entry.TimerTrailer(due, recallKey)
	return nil
}

// delay is the values of a message's properties.
type delay struct{ level, seconds, millis, at, cancels, uniqueKey []byte }

func readDelay(properties record.Properties) (d delay) {
	for name, value := range properties.All() {
		switch string(name) {
		case PropertyLevel:
			d.level = value
		case PropertyDelaySeconds:
			d.seconds = value
		case PropertyDelayMillis:
			d.millis = value
		case PropertyDeliverAt:
			d.at = value
		case propertyCancels:
			d.cancels = value
		case record.PropertyUniqKey:
			d.uniqueKey = value
		}
	}
	return d
}

// due is 0 for a message that is to be delivered now.
func (d *delay) due(cfg *settings.Config, now time.Time) (due int64, byLevel bool, err error) {
	if d.cancels != nil {
		return 0, false, remoting.Errorf(remoting.MessageIllegal, "%s cancels no timer here: recall it by the handle that its send returned", propertyCancels)
	}
	if d.level != nil {
		level, err := number(PropertyLevel, d.level)
		if err != nil {
			return 0, false, err
		}
		if level > 0 {
			return LevelDue(cfg, level, now), true, nil
		}
	}
	switch {
	case d.seconds != nil:
		due, err = timerDue(PropertyDelaySeconds, d.seconds, 1000, roundUp(now), cfg, now)
	case d.millis != nil:
		due, err = timerDue(PropertyDelayMillis, d.millis, 1, roundUp(now), cfg, now)
	case d.at != nil:
		due, err = timerDue(PropertyDeliverAt, d.at, 1, 0, cfg, now)
	}
	return due, false, err
}

// timerDue reads a count of units from an origin. It divides the limit, since the product could overflow.
func timerDue(name string, value []byte, unitMillis, origin int64, cfg *settings.Config, now time.Time) (int64, error) {
	n, err := number(name, value)
	switch latest := roundUp(now) + cfg.TimerMaxDelay.Milliseconds(); {
	case err != nil || n <= 0:
		return 0, err
	case n > (latest-origin)/unitMillis:
		return 0, remoting.Errorf(remoting.MessageIllegal, "%s=%d is further ahead than the limit of %d seconds (timerMaxDelaySec)",
			name, n, cfg.TimerMaxDelay/time.Second)
	case origin+n*unitMillis <= now.UnixMilli():
		return 0, nil
	}
	return origin + n*unitMillis, nil
}

func number(name string, value []byte) (int64, error) {
	n, ok := remoting.ParseInt(value)
	if !ok {
		return 0, remoting.Errorf(remoting.MessageIllegal, "property %s is %.40q, not a 64-bit integer", name, value)
	}
	return n, nil
}
