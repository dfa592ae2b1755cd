package alerts

import (
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/netio/webhook"
)

// Origin is the daemon that an alert comes from.
type Origin struct {
	Cluster string `json:"cluster"`
	Broker  string `json:"broker,omitempty"`
	Node    string `json:"node"`
}

// PostTo returns what sends an event to a webhook, without blocking.
func PostTo(hook *webhook.Hook, origin Origin, log zerolog.Logger) func(Event) {
	log = log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
	return func(e Event) {
		hook.Post(payloadOf(e, origin), func(err error) {
			log.Error().Err(err).Str("alert", e.Name).Str("subject", e.Subject).Msg("an alert did not reach alertWebhook")
		})
	}
}

type payload struct {
	Origin
	Status  string    `json:"status"`
	Alert   string    `json:"alert"`
	Subject string    `json:"subject"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	At      time.Time `json:"at"`
	Text    string    `json:"text"` // what chat services show
}

func payloadOf(e Event, origin Origin) payload {
	p := payload{
		Origin: origin, Status: "resolved", Alert: e.Name, Subject: e.Subject, Message: e.Message,
		Since: time.UnixMilli(e.Since).UTC(), At: e.At.UTC().Truncate(time.Millisecond),
	}
	if e.Firing {
		p.Status = "firing"
	}
	// A client's id or filter must not become a link or a mention.
	plain := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")
	p.Text = plain.Replace(fmt.Sprintf("[%s] %s on %s: %s", strings.ToUpper(p.Status), e.Name, p.Node, e.Message))
	return p
}
