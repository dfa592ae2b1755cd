package hasync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/actors/writer"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/netio/client"
	"github.com/apogee-mq/apogee/storage"
)

const (
	firstRedialPause = 10 * time.Millisecond
	maxRedialPause   = 250 * time.Millisecond
	// quietFailures spares the log the first tries, which often come a moment before the master is ready.
	quietFailures = 5
)

var errNoMaster = errors.New("no name server knows of a master that takes slaves; it needs a brokerRole")

// follow copies a master's log until ctx ends.
func (r *Replica) follow(ctx context.Context, a replication.Assignment) {
	var logged string
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := r.visit(ctx, a)
		if err == nil || ctx.Err() != nil {
			continue
		}
		r.setUpstream(nil, err.Error())
		if time.Since(began) > replication.LinkTimeout/2 {
			failures = min(failures, quietFailures-1)
		}
		if failures++; failures >= quietFailures && err.Error() != logged {
			logged = err.Error()
			r.o.Log.Warn().Err(err).Msg("this replica is not following its master, and keeps trying")
		}
		wait.For(ctx, min(firstRedialPause<<min(failures, quietFailures), maxRedialPause))
	}
}

// visit takes one step towards following. It returns nil if the store has changed and there is another to take.
func (r *Replica) visit(ctx context.Context, a replication.Assignment) error {
	addr := a.MasterAddr
	if r.o.Controller == nil {
		if addr = r.hooks.FindMaster(); addr == "" {
			return errNoMaster
		}
	}
	return replication.Visit(ctx, client.Dialer{From: r.o.From}.Socket, addr, r.o.Secret, func(ctx context.Context, conn *replication.Conn) error {
		return r.meet(ctx, conn, a.Epoch)
	})
}

func (r *Replica) meet(ctx context.Context, conn *replication.Conn, epoch uint32) error {
	g := r.journal.Store()
	if err := g.Err(); err != nil {
		return err
	}
	var w replication.Welcome
	if err := errors.Join(conn.Say(r.hello(g, epoch)), conn.Hear(&w)); err != nil {
		return err
	}
	if err := r.checkWelcome(g, w); err != nil {
		return err
	}
	if g.Repaired() { // its log has gaps, which following would never fill
		w.Step = replication.Empty
	}
	log := r.o.Log.Info().Int64("end", g.Tail().Position).Int64("position", w.From)
	var change journal.Change
	switch w.Step {
	case replication.Stream:
		log.Stringer("master", conn.RemoteAddr()).Msg("following the master")
		return r.stream(ctx, newLink(conn, g), w.End)
	case replication.Cut:
		log.Msg("dropping the end of the log, which the master does not have")
		change = func(o storage.Options) (int64, error) { return w.From, storage.Cut(o, w.From, g.Gaps.End()) }
	case replication.Empty:
		log.Msg("starting an empty copy of the master's log")
		change = func(o storage.Options) (int64, error) { return 0, storage.Empty(o, w.LogID) }
	case replication.Install:
		log.Msg("fetching the master's snapshot and segments")
		if err := install(newLink(conn, g), w); err != nil {
			return err
		}
		change = func(o storage.Options) (int64, error) { return 0, storage.Adopt(o, w.LogID) }
	}
	_ = conn.Close()
	return r.journal.Reopen(g, true, change)
}

// checkWelcome keeps a follower from changing a log that is not the master's, or that holds what the master has lost.
func (r *Replica) checkWelcome(g *pipeline.Generation, w replication.Welcome) error {
	start, _ := g.Extent()
	switch end := g.Tail().Position; {
	case w.Step == replication.Refuse:
		return fmt.Errorf("refused: %s", w.Cause)
	case w.Step == replication.Empty, w.Step == replication.Install && w.Checksum != nil:
		return nil
	case (w.Step != replication.Stream || w.From != end) && (w.Step != replication.Cut || w.From < 0 || w.From >= end):
		return fmt.Errorf("it asks for step %.20q at log position %d, which makes no sense here", w.Step, w.From)
	}
	if w.Checksum != nil && w.From >= start {
		if checksum, err := g.ChecksumAt(w.From); err != nil || checksum != *w.Checksum {
			return fmt.Errorf("its log and this store's differ before position %d; %s", w.From, replication.StartAfresh)
		}
	}
	if w.Step == replication.Stream || r.o.Controller != nil {
		return nil
	}
	// A fixed master can only lose what it had not synced. If it lacks more, this may be the only copy.
	lost, err := g.HasDurableMessages(w.From)
	if lost {
		return fmt.Errorf("it lacks messages that this store holds after log position %d; %s", w.From, replication.StartAfresh)
	}
	return err
}

// stream stores what the master sends. The replica has caught up once it has the log as far as goal.
func (r *Replica) stream(ctx context.Context, l *link, goal int64) error {
	g, stages := l.generation, r.journal.Stages()
	r.setUpstream(l, "")
	defer r.setUpstream(nil, "")
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { _ = l.conn.Close() })()
	group.Go(func() error { return r.acknowledge(ctx, l, goal) })
	group.Go(func() error {
		var expiry replication.Head // the master's start, which holds here once all that it had committed then is applied
		in := inflow{link: l, next: g.Tail().Position, store: func(data []byte) (n int, err error) {
			err = supervise.Do(stages.Writer, func(w *writer.Actor) (err error) {
				n, err = w.Copy(g, data)
				return err
			})
			return n, err
		}}
		for g.Err() == nil {
			h, err := in.take()
			if err != nil {
				return err
			}
			if h.Committed > g.Committed() {
				g.Commit(min(h.Committed, g.Tail().Position))
				stages.HASync.Send(progressed{})
			}
			if _, visible := g.Extent(); visible >= expiry.Committed {
				g.AllowExpiry(expiry.Start)
				expiry = h
			}
		}
		return g.Err()
	})
	return group.Wait()
}

func (r *Replica) acknowledge(ctx context.Context, l *link, goal int64) error {
	heartbeat := time.NewTicker(replication.Heartbeat)
	defer heartbeat.Stop()
	g := l.generation
	for last, due := int64(-1), true; g.Err() == nil; {
		if g.Suspect() && g.Synced() >= goal {
			if err := g.CaughtUp(); err != nil {
				return err
			}
			r.changed.raise()
		}
		if end := r.storedEnd(g); due || end > last {
			if err := l.conn.Send(replication.Head{Kind: replication.Ack, Position: end}, nil); err != nil {
				return err
			}
			last = end
		}
		select {
		case <-r.stored:
			due = false
		case <-heartbeat.C:
			due = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return g.Err()
}
