package storage

import (
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// EntryInto fills e with the entry at a position, for a caller who knows its size.
func (s *Store) EntryInto(e entry.Entry, position int64) error {
	return s.log.Read(position, position, func(r *commitlog.Reader) error { return r.Into(e, position) })
}
