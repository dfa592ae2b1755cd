// Package refusals remembers why clients were turned away, which many of them word badly or keep to themselves.
package refusals

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// Limits of a [List].
const (
	MaxKept = 200
	// MaxAlike is how many may differ only in their cause, so that one flood cannot push out all else.
	MaxAlike     = 20
	MaxCauseSize = 1000

	logAgainAfter = 10 * time.Minute
)

// List is the recent refusals of one process. It is safe for concurrent use, and cheap enough for an event loop.
type List struct {
	log zerolog.Logger

	mu       sync.Mutex
	recent   []*refusal // newest first
	byStatus map[int32]int64
}

// kind is who was refused what.
type kind struct {
	host    netip.Addr
	request string
	status  int32
}

type refusal struct {
	kind
	cause               string
	port                uint16
	count               int64
	first, last, logged time.Time
}

// New starts an empty list.
func New(log zerolog.Logger) *List {
	return &List{log: log.Sample(&zerolog.BurstSampler{Burst: 10, Period: 10 * time.Second}), byStatus: map[int32]int64{}}
}

// Record notes that a request was refused, and logs that unless it has lately.
func (l *List) Record(client netip.AddrPort, request string, err error) {
	k, cause, now := kind{client.Addr(), request, remoting.StatusOf(err)}, err.Error(), time.Now()
	if len(cause) > MaxCauseSize {
		cause = strings.Clone(strings.ToValidUTF8(cause[:MaxCauseSize], ""))
	}
	var line *zerolog.Event
	l.mu.Lock()
	l.byStatus[k.status]++
	r := l.take(k, cause, now)
	r.port, r.last, r.count = client.Port(), now, r.count+1
	l.recent = slices.Insert(l.recent, 0, r)
	if now.Sub(r.logged) >= logAgainAfter {
		if line = l.log.Warn().Int64("count", r.count); line.Enabled() {
			r.logged = now
		}
	}
	l.mu.Unlock()
	if line.Enabled() {
		line.Stringer("client", client).Str("request", request).Int32("status", k.status).Str("cause", cause).Msg("refusing a request")
	}
}

// take removes and returns the refusal with that cause, or else makes room and returns a new one.
func (l *List) take(k kind, cause string, now time.Time) *refusal {
	alike, oldestAlike := 0, 0
	for i, r := range l.recent {
		if r.kind != k {
			continue
		}
		if r.cause == cause {
			l.recent = slices.Delete(l.recent, i, i+1)
			return r
		}
		alike, oldestAlike = alike+1, i
	}
	if alike == MaxAlike {
		l.recent = slices.Delete(l.recent, oldestAlike, oldestAlike+1)
	}
	l.recent = l.recent[:min(len(l.recent), MaxKept-1)]
	return &refusal{kind: k, cause: cause, first: now}
}

// Recent lists the refusals, newest first.
func (l *List) Recent() []remoting.Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]remoting.Refusal, len(l.recent))
	for i, r := range l.recent {
		all[i] = remoting.Refusal{
			Client: netip.AddrPortFrom(r.host, r.port).String(), Request: r.request, Status: r.status, Cause: r.cause,
			Count: r.count, First: r.first.UnixMilli(), Last: r.last.UnixMilli(),
		}
	}
	return all
}

// Totals counts all refusals since the process started, by status.
func (l *List) Totals() map[int32]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.byStatus)
}
