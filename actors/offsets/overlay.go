package offsets

import "github.com/apogee-mq/apogee/storage/state"

// maxPerAppend keeps one append far below the log's limit, however long the groups' names.
const maxPerAppend = 100_000

// overlay holds the offsets that the table does not have yet.
type overlay struct {
	changed  map[state.Cursor]int64
	inFlight map[state.Cursor]int64
}

func newOverlay() overlay { return overlay{changed: map[state.Cursor]int64{}} }

func (o *overlay) at(cursor state.Cursor) (offset int64, ok bool) {
	if offset, ok = o.changed[cursor]; !ok {
		offset, ok = o.inFlight[cursor]
	}
	return offset, ok
}

// take marks changed offsets as in flight and returns them.
func (o *overlay) take() (commits []state.Commit) {
	o.inFlight = map[state.Cursor]int64{}
	for cursor, offset := range o.changed {
		if len(commits) == maxPerAppend {
			break
		}
		commits = append(commits, state.Commit{Cursor: cursor, Offset: offset})
		o.inFlight[cursor] = offset
		delete(o.changed, cursor)
	}
	return commits
}

// settle ends the flight. What was not stored is tried again, unless it has been overtaken.
func (o *overlay) settle(stored bool) {
	for cursor, offset := range o.inFlight {
		if _, overtaken := o.changed[cursor]; !stored && !overtaken {
			o.changed[cursor] = offset
		}
	}
	o.inFlight = nil
}
