package hasync

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// commitDelay is how long news of a commit waits for data to travel with.
const commitDelay = 2 * time.Millisecond

// feed is a master's side of the connection with one follower.
type feed struct {
	*link
	master     *master
	node, addr string
	written    signal
	sent       atomic.Int64
	pacer      replication.Pacer
	buf        []byte
}

// serve answers a follower's hello, and then feeds it until either fails.
func (m *master) serve(conn *replication.Conn, hello replication.Hello) error {
	defer context.AfterFunc(m.ctx, func() { _ = conn.Close() })()
	g := m.generation
	own := m.replica.hello(g, m.epoch)
	w := replication.Meet(own, hello)
	if hello.Log.Repaired && (w.Step == replication.Stream || w.Step == replication.Cut) {
		return conn.Say(w) // it only needs to know what the master has, before it starts over
	}
	if w.Step != replication.Refuse && w.Step != replication.Empty && w.From >= own.Log.Start {
		checksum, err := g.ChecksumAt(w.From)
		if w.Checksum = &checksum; err != nil {
			g.NoteDamage(err)
			w = replication.Refusal("the master has no intact batch at log position %d, where this store's log leaves off; %s", w.From, replication.StartAfresh)
		}
	}
	var snapshot []byte
	if w.Step == replication.Install {
		var err error
		if snapshot, w.End, err = g.NewestSnapshot(); err != nil {
			w = replication.Refusal("the master cannot read its snapshot: %v", err)
		}
	}
	if err := conn.Say(w); err != nil {
		return err
	}
	f := &feed{link: newLink(conn, g), master: m, node: hello.Node, addr: conn.RemoteAddr().String(), written: newSignal()}
	f.sent.Store(w.From)
	switch w.Step {
	case replication.Refuse:
		return errors.New(w.Cause)
	case replication.Install:
		return f.run(func(ctx context.Context) error { return f.install(ctx, snapshot, w.End) })
	case replication.Stream:
		defer m.detach(f)
		m.attach(f)
		return f.run(f.stream)
	}
	return nil
}

func (m *master) attach(f *feed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.feeds[f.node]; old != nil {
		_ = old.conn.Close()
		m.followers.Lost(f.node)
	}
	m.feeds[f.node] = f
}

func (m *master) detach(f *feed) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.feeds[f.node] == f {
		delete(m.feeds, f.node)
		m.followers.Lost(f.node)
		m.replica.journal.Stages().HASync.Send(regrouped{})
	}
}

// acknowledged tells whether that counts: it does not from a follower that is installing, or has connected again.
func (m *master) acknowledged(f *feed, position int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.feeds[f.node] == f {
		m.followers.Acknowledged(f.node, f.addr, position)
	}
	return m.feeds[f.node] == f
}

func (m *master) links() (all []*link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.feeds {
		all = append(all, f.link)
	}
	return all
}

func (f *feed) run(send func(context.Context) error) error {
	group, ctx := errgroup.WithContext(f.master.ctx)
	defer context.AfterFunc(ctx, func() { _ = f.conn.Close() })()
	group.Go(func() error { return send(ctx) })
	group.Go(f.listen)
	return group.Wait()
}

func (f *feed) listen() error {
	m := f.master
	for last := int64(-1); ; {
		h, _, err := f.receive(nil)
		switch {
		case err != nil:
			return err
		case h.Kind == replication.Damaged:
			_, err := f.generation.RawBatch(h.Position)
			f.generation.NoteDamage(err)
			return errors.Join(&commitlog.CopyError{Position: h.Position}, err)
		case h.Kind != replication.Ack || h.Position > f.sent.Load() || h.Position < last:
			return h.Unexpected()
		case h.Position == last || !m.acknowledged(f, h.Position):
			continue
		}
		if last >= 0 {
			m.replica.journal.Stages().HASync.Send(progressed{})
		} else {
			m.replica.o.Log.Info().Str("replica", f.node).Str("from", f.addr).Int64("position", h.Position).Msg("a replica is following")
			m.replica.journal.Stages().HASync.Send(regrouped{})
		}
		last = h.Position
	}
}

// stream sends each batch as soon as it is written.
func (f *feed) stream(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	g := f.generation
	var told int64
	var toldAt time.Time
	for ctx.Err() == nil && g.Err() == nil {
		if end := g.Tail().Position; f.sent.Load() < end {
			told, toldAt = g.Committed(), time.Now()
			if err := f.sendChunk(ctx, end); err != nil {
				return err
			}
			continue
		}
		if told < f.sent.Load() {
			timer.Reset(commitDelay)
		} else {
			timer.Reset(replication.Heartbeat)
		}
		select {
		case <-f.written:
		case <-ctx.Done():
		case <-timer.C:
			if told < g.Committed() || time.Since(toldAt) >= replication.Heartbeat {
				told, toldAt = g.Committed(), time.Now()
				if err := f.send(nil); err != nil {
					return err
				}
			}
		}
	}
	return errors.Join(ctx.Err(), g.Err())
}

// install sends a snapshot and the log that leads up to it. The follower hangs up once it has them.
func (f *feed) install(ctx context.Context, snapshot []byte, end int64) error {
	for piece := range slices.Chunk(snapshot, replication.ChunkSize) {
		if err := f.conn.Send(replication.Head{Kind: replication.Snapshot}, piece); err != nil {
			return err
		}
	}
	for f.sent.Load() < end {
		if err := f.sendChunk(ctx, end); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed) sendChunk(ctx context.Context, end int64) error {
	position := f.sent.Load()
	size := int(min(end-position, replication.ChunkSize))
	f.buf = slices.Grow(f.buf[:0], size)[:size]
	n, err := f.generation.ReadRaw(f.buf, position)
	if err != nil {
		f.generation.NoteDamage(err)
		return err
	}
	if err := f.send(f.buf[:n]); err != nil {
		return err
	}
	if d := f.pacer.Pause(time.Now(), n, position+int64(n), f.generation.Tail().Position); d > 0 {
		wait.For(ctx, d)
	}
	return nil
}

func (f *feed) send(data []byte) error {
	// The start is read first: what the master carried out of the log before it is then below Committed.
	start, _ := f.generation.Extent()
	position := f.sent.Add(int64(len(data))) - int64(len(data))
	return f.conn.Send(replication.Head{Kind: replication.Data, Position: position, Committed: f.generation.Committed(), Start: start}, data)
}

// Listen opens the port for followers, and returns its number.
func (r *Replica) Listen(addr netip.AddrPort) (uint16, error) {
	port, err := replication.Port{Secret: r.o.Secret, Serve: r.takeFollower, Log: r.o.Log}.Listen(r.ctx, addr, &r.workers)
	if err != nil {
		return 0, fmt.Errorf("opening haListenPort: %w", err)
	}
	return port, nil
}

func (r *Replica) takeFollower(conn *replication.Conn, hello replication.Hello) error {
	r.mu.Lock()
	m := r.master
	r.mu.Unlock()
	if m == nil || m.generation.Err() != nil {
		return conn.Say(replication.Refusal("it is not a master now"))
	}
	return m.serve(conn, hello)
}
