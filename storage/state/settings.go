package state

import (
	"maps"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
)

// AppendOverrides encodes an entry that overrides settings. An empty value ends an override.
func AppendOverrides(dst []byte, changes map[string]string) []byte {
	var w varint.Writer
	saveStrings(&w, changes)
	return entry.Append(dst, entry.OverrideSettings, 0, w)
}

// Settings is the table of settings that were changed while a broker ran. It does not know what they mean.
type Settings struct {
	state     *State
	overrides map[string]string
}

func newSettings(s *State) *Settings { return &Settings{state: s, overrides: map[string]string{}} }

// Overrides returns a copy of the values, by key.
func (s *Settings) Overrides() map[string]string {
	s.state.mu.RLock()
	defer s.state.mu.RUnlock()
	return maps.Clone(s.overrides)
}

func (s *Settings) kinds() []entry.Kind { return []entry.Kind{entry.OverrideSettings} }

func (s *Settings) apply(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	maps.Copy(s.overrides, restoreStrings(r))
	maps.DeleteFunc(s.overrides, func(_, value string) bool { return value == "" })
	return r.Err()
}

func (s *Settings) save(w *varint.Writer) { saveStrings(w, s.overrides) }

func (s *Settings) restore(r *varint.Reader) error {
	if r.More() {
		s.overrides = restoreStrings(r)
	}
	return r.Err()
}
