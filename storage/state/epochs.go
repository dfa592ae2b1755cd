package state

import (
	"slices"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/commitlog"
)

// Epoch is the stretch of the log that one master wrote in one run. It ends where the next starts.
type Epoch struct {
	Number uint32 `json:"number"`
	Start  int64  `json:"start"`
}

// Epochs is the history of the log's masters. What a broker wrote before it had replicas is epoch 0.
type Epochs struct {
	state   *State
	history []Epoch
}

func newEpochs(s *State) *Epochs { return &Epochs{state: s, history: []Epoch{{}}} }

// AppendEpoch encodes the entry that starts an epoch.
func AppendEpoch(dst []byte, number uint32) []byte {
	var w varint.Writer
	w.Int(int64(number))
	return entry.Append(dst, entry.Epoch, 0, w)
}

// History lists the epochs, oldest first.
func (t *Epochs) History() []Epoch {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return slices.Clone(t.history)
}

func (t *Epochs) kinds() []entry.Kind { return []entry.Kind{entry.Epoch} }

func (t *Epochs) apply(e entry.Stored) error {
	r := varint.NewReader(e.Payload())
	t.history = append(t.history, Epoch{Number: uint32(r.Int()), Start: e.Position - commitlog.HeaderSize})
	return r.Err()
}

func (t *Epochs) save(w *varint.Writer) {
	for _, epoch := range t.history[1:] {
		w.Int(int64(epoch.Number), epoch.Start)
	}
}

func (t *Epochs) restore(r *varint.Reader) error {
	for r.More() && r.Err() == nil {
		t.history = append(t.history, Epoch{Number: uint32(r.Int()), Start: r.Int()})
	}
	return r.Err()
}
