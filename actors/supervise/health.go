package supervise

import (
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
)

// health is a node's record of failures and restarts.
type health struct {
	mu          sync.Mutex
	down        bool
	restarts    int
	lastFailure string
	failedAt    time.Time
	backoff     time.Duration
}

// failed notes a failure and returns the pause before the restart, which doubles while failures come quickly.
func (h *health) failed(reason string) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if now.Sub(h.failedAt) > time.Second {
		h.backoff = 0
	} else {
		h.backoff = min(max(2*h.backoff, 5*time.Millisecond), maxBackoff)
	}
	h.down, h.lastFailure, h.failedAt = true, reason, now
	return h.backoff
}

func (h *health) restarted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = false
	h.restarts++
}

func (h *health) report(name, parent string) remoting.ActorStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := remoting.ActorStatus{Name: name, Parent: parent, State: "running", Restarts: h.restarts, LastFailure: h.lastFailure}
	if h.down {
		status.State = "restarting"
	}
	if !h.failedAt.IsZero() {
		status.FailedAt = h.failedAt.UnixMilli()
	}
	return status
}
