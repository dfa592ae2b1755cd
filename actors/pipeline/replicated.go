package pipeline

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/apogee-mq/apogee/storage/commitlog"
)

// replicated is what a generation has to know when its log is shared.
type replicated struct {
	refusal   atomic.Pointer[error]
	committed atomic.Int64
	expirable atomic.Int64
	damage    atomic.Pointer[commitlog.DamageError]
}

// Refusal says why a replica takes no appends for now, or is nil.
func (g *Generation) Refusal() error {
	if err := g.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Refuse sets what [Generation.Refusal] returns.
func (g *Generation) Refuse(err error) { g.refusal.Store(&err) }

// Committed is the position up to which a replicated log is known to be permanent.
func (g *Generation) Committed() int64 { return g.committed.Load() }

// Commit raises [Generation.Committed]. One goroutine at a time may call it.
func (g *Generation) Commit(position int64) {
	if position > g.Committed() && g.Err() == nil {
		g.committed.Store(position)
	}
}

// Uncommit lowers [Generation.Committed] once the generation has ended and its log has been cut.
func (g *Generation) Uncommit(position int64) { g.committed.Store(min(position, g.Committed())) }

// Provisional tells whether the tables show a tail that may yet be cut, which no checkpoint may hold.
func (g *Generation) Provisional() bool {
	if !g.Replicated {
		return false
	}
	_, visible := g.Extent()
	return visible > g.Committed()
}

// AllowExpiry tells a follower that nothing pending is left below a position. Only its master can know,
// since only the master appends such things again.
func (g *Generation) AllowExpiry(below int64) { g.expirable.Store(below) }

// ExpiryLimit lowers a position to what a follower's master allows.
func (g *Generation) ExpiryLimit(below int64) int64 {
	if g.Follower {
		return min(below, g.expirable.Load())
	}
	return below
}

// Expire is the store's, within [Generation.ExpiryLimit].
func (g *Generation) Expire(below int64) error { return g.Store.Expire(g.ExpiryLimit(below)) }

// NoteDamage has a replica repair its log from another, if err is about damage.
func (g *Generation) NoteDamage(err error) {
	if damage, ok := errors.AsType[*commitlog.DamageError](err); ok {
		g.damage.Store(damage)
	}
}

// TakeDamage returns what was noted last, once.
func (g *Generation) TakeDamage() *commitlog.DamageError { return g.damage.Swap(nil) }

// Detach gives the flight its own copy of its entries, so that appends may be finished before it is applied.
func (f *Flight) Detach() { f.Batch.Parts = [][]byte{slices.Concat(f.Batch.Parts...)} }

// Begin moves a running stage on to a generation, after a change of role.
type Begin struct{ Generation *Generation }

// SyncNow asks the flush actor of a replica to sync, and then to tell the writer and HA-sync.
type SyncNow struct{}

// Reveal asks dispatch to apply the log, which it reads itself, up to a position.
type Reveal struct {
	Generation *Generation
	Position   int64
}
