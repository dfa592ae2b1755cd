package offsets

import (
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxVolatile is how many cursors a slave keeps commits for.
const MaxVolatile = 250_000

var errVolatileFull = remoting.Errorf(remoting.ServiceNotAvailable, "this slave's limit of %d offsets in memory is reached; commit to the master", MaxVolatile)

// volatile holds the commits that a slave takes, since it cannot log them. Each counts until the master's log moves that cursor.
type volatile map[state.Cursor]volatileOffset

type volatileOffset struct {
	offset int64
	over   logged
}

// logged is what the table says of a cursor.
type logged struct {
	offset int64
	ok     bool
}

func loggedAt(table *state.Offsets, cursor state.Cursor) (l logged) {
	l.offset, l.ok = table.At(cursor)
	return l
}

func (v volatile) at(table *state.Offsets, cursor state.Cursor) (int64, bool) {
	current := loggedAt(table, cursor)
	if kept, ok := v[cursor]; ok && kept.over == current {
		return kept.offset, true
	}
	delete(v, cursor)
	return current.offset, current.ok
}

func (v volatile) commit(table *state.Offsets, commits []state.Commit) error {
	for _, c := range commits {
		if _, known := v[c.Cursor]; !known && len(v) >= MaxVolatile {
			return errVolatileFull
		}
		v[c.Cursor] = volatileOffset{c.Offset, loggedAt(table, c.Cursor)}
	}
	return nil
}
