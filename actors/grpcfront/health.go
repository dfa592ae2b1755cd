package grpcfront

import (
	"sync"
	"time"
)

// avoidFor is how long after a failure a master is passed over, where there is a choice.
const avoidFor = 3 * time.Second

// health remembers the masters whose last call failed.
type health struct {
	mu      sync.RWMutex
	failing map[string]outage
}

type outage struct{ began, seen time.Time }

// note returns for how long a master has been failing.
func (h *health) note(masterName string, err error) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		delete(h.failing, masterName)
		return 0
	}
	if h.failing == nil {
		h.failing = map[string]outage{}
	}
	o, known := h.failing[masterName]
	if o.seen = time.Now(); !known {
		o.began = o.seen
	}
	h.failing[masterName] = o
	return o.seen.Sub(o.began)
}

func (h *health) avoids(masterName string) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	o, known := h.failing[masterName]
	return known && time.Since(o.seen) < avoidFor
}
