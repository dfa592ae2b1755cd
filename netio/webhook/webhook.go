// Package webhook posts JSON documents to one URL, in order and with retries, and never blocks whoever hands them in.
//
// The URL often holds a token, so no error quotes it.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
)

// Limits of a [Hook].
const (
	MaxWaiting     = 1000
	Attempts       = 6
	AttemptTimeout = 10 * time.Second
)

// Hook posts on a goroutine of its own.
type Hook struct {
	url        string
	firstPause time.Duration
	client     http.Client
	waiting    chan post
	cancel     func()
	running    sync.WaitGroup
}

type post struct {
	document any
	lost     func(error)
}

// Start returns a hook that must be closed. The pause between attempts doubles.
func Start(url string, firstPause time.Duration) *Hook {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Hook{url: url, firstPause: firstPause, waiting: make(chan post, MaxWaiting), cancel: cancel, client: http.Client{
		Timeout: AttemptTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		// Following a redirect would turn the POST into a GET, whose success means nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	w.running.Go(func() {
		for {
			select {
			case p := <-w.waiting:
				if err := w.deliver(ctx, p.document); err != nil {
					p.lost(err)
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return w
}

// Post queues a document. If it is given up, lost hears why.
func (w *Hook) Post(document any, lost func(error)) {
	select {
	case w.waiting <- post{document, lost}:
	default:
		lost(fmt.Errorf("%d others are waiting", MaxWaiting))
	}
}

// Close drops what has not been posted.
func (w *Hook) Close() {
	w.cancel()
	w.running.Wait()
}

func (w *Hook) deliver(ctx context.Context, document any) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	for attempt, pause := 1, w.firstPause; ; attempt, pause = attempt+1, 2*pause {
		if again, err := w.attempt(ctx, body); !again || attempt == Attempts || !wait.For(ctx, pause) {
			return err
		}
	}
}

func (w *Hook) attempt(ctx context.Context, body []byte) (again bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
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
