package hasync

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
)

// mendInterval is how often a replica looks whether a reader has met damage.
const mendInterval = 200 * time.Millisecond

var errNoIntactCopy = errors.New("no connected replica has an intact copy")

// link is what both ends of a stream do alike: lend each other batches, to repair damage.
type link struct {
	conn       *replication.Conn
	generation *pipeline.Generation
	lent       chan lentBatch
}

type lentBatch struct {
	position int64
	data     []byte
}

func newLink(conn *replication.Conn, g *pipeline.Generation) *link {
	return &link{conn: conn, generation: g, lent: make(chan lentBatch, 1)}
}

// receive returns the next frame that is not about repairs, with its payload appended to dst.
func (l *link) receive(dst []byte) (replication.Head, []byte, error) {
	for {
		h, filled, err := l.conn.Receive(dst)
		switch {
		case err != nil:
			return h, dst, err
		case h.Kind == replication.Want:
			data, err := l.generation.RawBatch(h.Position)
			l.generation.NoteDamage(err)
			if err := l.conn.Send(replication.Head{Kind: replication.Batch, Position: h.Position}, data); err != nil {
				return h, dst, err
			}
		case h.Kind == replication.Batch:
			select {
			case l.lent <- lentBatch{h.Position, slices.Clone(filled[len(dst):])}:
			default:
			}
		default:
			return h, filled, nil
		}
	}
}

// borrow returns nothing if the other replica has no intact batch at the position, or does not say.
func (l *link) borrow(ctx context.Context, position int64) []byte {
	if l.conn.Send(replication.Head{Kind: replication.Want, Position: position}, nil) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, replication.LinkTimeout)
	defer cancel()
	for {
		select {
		case batch := <-l.lent:
			if batch.position == position {
				return batch.data
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// mend repairs the damage that readers meet, from whichever replica is connected.
func (r *Replica) mend() {
	for wait.For(r.ctx, mendInterval) {
		links := r.links()
		if len(links) == 0 {
			continue
		}
		g := links[0].generation
		damage := g.TakeDamage()
		if damage == nil {
			continue
		}
		batches, err := g.Refetch(damage.Position, func(position int64) ([]byte, error) {
			for _, l := range links {
				if data := l.borrow(r.ctx, position); len(data) > 0 {
					return data, nil
				}
			}
			return nil, errNoIntactCopy
		})
		if batches > 0 {
			r.o.Log.Warn().Str("file", damage.File).Int("batches", batches).Msg("repaired damage in the commit log from another replica")
		}
		if err != nil {
			r.o.Log.Error().Err(err).Str("file", damage.File).Int64("byte", damage.Byte).Msg("damage in the commit log could not be repaired")
			wait.For(r.ctx, replication.LinkTimeout)
		}
	}
}

func (r *Replica) links() []*link {
	r.mu.Lock()
	m, upstream := r.master, r.upstream
	r.mu.Unlock()
	switch {
	case m != nil:
		return m.links()
	case upstream != nil:
		return []*link{upstream}
	}
	return nil
}
