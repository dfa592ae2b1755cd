package topic

import (
	"time"

	"github.com/apogee-mq/apogee/actors/pipeline"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage/state"
)

// sifting takes the repeated messages out of a [messages.Produce], and afterwards makes it look as if each had been
// stored where its first was. So front ends answer a retry as they do any send.
type sifting struct {
	produce *messages.Produce
	items   []item
	entries []byte           // the new messages, each with its mark
	firstOf map[string]*item // by the keys of those
}

type item struct {
	entry.Entry
	key   []byte // a batch's messages may have none
	send  *messages.Send
	leads bool // it is the first of its send

	at      int // of its own or its first's entry in entries, unless earlier is set
	earlier *place
	receipt map[string]string
}

// place is where a message was stored.
type place struct {
	queueID                     int32
	position, offset, storeTime int64
}

func placeOf(r record.Record) place {
	return place{r.QueueID(), r.Position(), r.QueueOffset(), r.StoreTime()}
}

func newSifting(p *messages.Produce) *sifting {
	s, rest := &sifting{produce: p, items: make([]item, 0, len(p.Sends))}, p.Entries
	for i := range p.Sends {
		send, leads := &p.Sends[i], true
		for e := range entry.All(rest[:send.Size]) {
			s.items = append(s.items, item{Entry: e, key: entry.SendKey(e.Record()), send: send, leads: leads})
			leads = false
		}
		rest = rest[send.Size:]
	}
	return s
}

func (s *sifting) awaits(inFlight map[string]struct{}) bool {
	for i := range s.items {
		if _, found := inFlight[string(s.items[i].key)]; found {
			return true
		}
	}
	return false
}

func (s *sifting) sift(store *pipeline.Generation, topic *state.Topic) error {
	const usualMark = 64
	window := topic.DedupWindow()
	since := time.Now().Add(-window).UnixMilli()
	s.entries, s.firstOf = make([]byte, 0, len(s.produce.Entries)+usualMark*len(s.items)), make(map[string]*item, len(s.items))
	for i := range s.items {
		it := &s.items[i]
		if first := s.firstOf[string(it.key)]; first != nil {
			it.at, it.receipt = first.at, first.receipt
			continue
		}
		marked := window > 0 && it.key != nil
		if marked {
			earlier, receipt, err := store.FirstSend(topic.ID, it.key, since)
			if err != nil {
				return err
			}
			if earlier != nil {
				it.earlier, it.receipt = new(placeOf(earlier)), receipt
				continue
			}
		}
		it.at, it.receipt, s.entries = len(s.entries), it.send.Receipt, append(s.entries, it.Entry...)
		if marked {
			s.entries, s.firstOf[string(it.key)] = entry.AppendSendMark(s.entries, it.Entry, it.key, it.receipt), it
		}
	}
	return nil
}

func (s *sifting) stamp() {
	for _, it := range s.items {
		first := it.earlier
		if first == nil {
			first = new(placeOf(entry.Entry(s.entries[it.at:]).Record()))
		}
		it.Record().SetQueueID(first.queueID)
		it.Record().Stamp(first.position, first.offset, first.storeTime)
		if it.leads {
			it.send.QueueID, it.send.Receipt = first.queueID, it.receipt
		}
	}
}
