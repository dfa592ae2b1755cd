package admin

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// traceTopic is where clients that have tracing on report, unless they are told another.
const traceTopic = "RMQ_SYS_TRACE_TOPIC"

// TraceEvent is what a client has reported of a message.
type TraceEvent struct {
	Time   int64  `json:"time"` // by the client's clock
	What   string `json:"what"`
	Group  string `json:"group"`
	Client string `json:"client"`
	Failed bool   `json:"failed"`
	Millis int64  `json:"millis"` // that it took

	stage int // 0 for the send, then 1 for a delivery and 2 for its end
}

func (c *Client) trace(ctx context.Context, id string) ([]TraceEvent, error) {
	events := []TraceEvent{}
	holders, err := c.holdersIfAny(ctx, traceTopic)
	for _, h := range holders {
		var reports []*Message
		if reports, err = c.query(ctx, h.Broker, Search{Key: id, Topic: traceTopic, BodyLimit: 1 << 20}); err != nil {
			break
		}
		for _, report := range reports {
			events = append(events, parseTrace(report, id)...)
		}
	}
	// A producer may note the time only once it is answered, when a consumer has the message already.
	slices.SortStableFunc(events, func(a, b TraceEvent) int {
		return cmp.Or(cmp.Compare(min(a.stage, 1), min(b.stage, 1)), cmp.Compare(a.Time, b.Time), cmp.Compare(a.stage, b.stage))
	})
	return events, unless(err, remoting.NoPermission)
}

// parseTrace picks one message's events from a report. Byte 2 ends an event and byte 1 a field; old clients send fewer fields.
func parseTrace(report *Message, id string) (events []TraceEvent) {
	for text := range strings.SplitSeq(string(report.Body()), "\x02") {
		if !strings.Contains(text, id) {
			continue
		}
		var f [14]string
		copy(f[:], strings.SplitN(text, "\x01", len(f)+1))
		number := func(i int) int64 {
			n, _ := strconv.ParseInt(f[i], 10, 64)
			return n
		}
		e, about := TraceEvent{Time: number(1), Group: f[3], Client: report.BornHost, stage: 1}, f[5]
		switch f[0] {
		case "Pub":
			e.What, e.Millis, e.Failed, e.stage = "sent", number(10), f[13] == "false", 0
		case "SubBefore":
			if e.What = "received"; number(6) > 0 {
				e.What = "received, retry " + f[6]
			}
		case "SubAfter":
			about, e.What, e.Group, e.Time = f[2], "processed", f[8], cmp.Or(number(7), report.Born)
			e.Millis, e.Failed, e.stage = number(3), f[4] == "false", 2
		case "EndTransaction":
			e.What = "transaction: " + strings.ToLower(strings.TrimSuffix(f[11], "_MESSAGE"))
		case "Recall":
			e.What, e.Failed = "recalled", f[6] == "false"
		}
		if e.What != "" && about == id {
			events = append(events, e)
		}
	}
	return events
}
