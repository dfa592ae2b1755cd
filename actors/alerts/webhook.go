package alerts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Limits of a [Webhook].
const (
	MaxWaiting     = 1000
	Attempts       = 6
	AttemptTimeout = 10 * time.Second
)

// Origin is the daemon that an alert comes from.
type Origin struct {
	Cluster string `json:"cluster"`
	Broker  string `json:"broker,omitempty"`
	Node    string `json:"node"`
}

// WebhookConfig says where events go.
type WebhookConfig struct {
	URL        string // often holds a token, so it is never logged
	Origin     Origin
	FirstPause time.Duration // between attempts; it doubles
	Log        zerolog.Logger
}

// Webhook posts events in order, on a goroutine of its own.
type Webhook struct {
	cfg     WebhookConfig
	client  http.Client
	waiting chan Event
	cancel  func()
	running sync.WaitGroup
}

// StartWebhook returns one that must be closed.
func StartWebhook(cfg WebhookConfig) *Webhook {
	ctx, cancel := context.WithCancel(context.Background())
	cfg.Log = cfg.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
	w := &Webhook{cfg: cfg, waiting: make(chan Event, MaxWaiting), cancel: cancel, client: http.Client{
		Timeout: AttemptTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// Following a redirect would turn the POST into a GET, whose success means nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	w.running.Go(func() {
		for {
			select {
			case event := <-w.waiting:
				if err := w.deliver(ctx, event); err != nil {
					w.lost(event, err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return w
}

// Post never blocks.
func (w *Webhook) Post(event Event) {
	select {
	case w.waiting <- event:
	default:
		w.lost(event, fmt.Errorf("%d others are waiting", MaxWaiting))
	}
}

// Close drops what has not been posted.
func (w *Webhook) Close() {
	w.cancel()
	w.running.Wait()
}

func (w *Webhook) lost(event Event, err error) {
	w.cfg.Log.Error().Err(err).Str("alert", event.Name).Str("subject", event.Subject).Msg("an alert did not reach alertWebhook")
}

func (w *Webhook) deliver(ctx context.Context, event Event) error {
	body, err := json.Marshal(w.payload(event))
	if err != nil {
		return err
	}
	for attempt, pause := 1, w.cfg.FirstPause; ; attempt, pause = attempt+1, 2*pause {
		again, err := w.attempt(ctx, body)
		if !again || attempt == Attempts {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (w *Webhook) attempt(ctx context.Context, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.cfg.URL, bytes.NewReader(body))
	if err != nil {
		return false, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return true, withoutURL(err)
	}
	_ = response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return false, nil
	}
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout, fmt.Errorf("it answered %d", status)
}

func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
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

func (w *Webhook) payload(e Event) payload {
	p := payload{
		Origin: w.cfg.Origin, Status: "resolved", Alert: e.Name, Subject: e.Subject, Message: e.Message,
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
