package hasync

import (
	"errors"
	"time"

	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// install gathers the snapshot and the segments beside the store, which stays as it is until they are complete.
func install(l *link, w replication.Welcome) (err error) {
	incoming, err := l.generation.Incoming(w.From, *w.Checksum)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, incoming.Close()) }()
	in := inflow{link: l, next: w.From, store: incoming.Copy}
	for heard := time.Now(); incoming.End() < w.End || len(in.snapshot) == 0; {
		if _, err := in.take(); err != nil {
			return err
		}
		if time.Since(heard) > replication.Heartbeat {
			heard = time.Now()
			if err := l.conn.Send(replication.Head{Kind: replication.Ack}, nil); err != nil {
				return err
			}
		}
	}
	return incoming.Finish(in.snapshot)
}

// inflow puts the master's frames together into batches.
type inflow struct {
	*link
	store    func(data []byte) (used int, err error)
	next     int64  // the position of the next byte to come
	partial  []byte // the start of a batch
	snapshot []byte
}

func (in *inflow) take() (replication.Head, error) {
	h, data, err := in.receive(in.partial)
	switch {
	case err != nil:
		return h, err
	case h.Kind == replication.Snapshot:
		in.snapshot = append(in.snapshot, data[len(in.partial):]...)
		return h, nil
	case h.Kind != replication.Data || h.Position != in.next:
		return h, h.Unexpected()
	case h.Size == 0:
		return h, nil
	}
	used, err := in.store(data)
	if bad, ok := errors.AsType[*commitlog.CopyError](err); ok {
		_ = in.conn.Send(replication.Head{Kind: replication.Damaged, Position: bad.Position}, nil) // or it hears the next time
	}
	if in.next, in.partial = in.next+int64(h.Size), data; used > 0 {
		in.partial = append(data[:0], data[used:]...)
	}
	return h, err
}
