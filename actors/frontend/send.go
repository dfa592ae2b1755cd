package frontend

import (
	"bytes"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/topic"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// MaxBatchMessages bounds a batch send, whose response lists an id for each message.
const MaxBatchMessages = 64 << 10

// parcelSize is where a run of sends is cut, so that the writer can start on it while the loop decodes on.
const parcelSize = 128 << 10

// sender gathers the sends of one read into a parcel for each topic.
type sender struct {
	broker *broker.Broker
	conn   *netio.Conn
	header remoting.SendHeader
	draft  messages.Draft

	open     map[*topic.Handle]*parcel
	last     *parcel // most reads concern one topic
	lastSize int     // of the last parcel, as a guess at the next
}

// Send stores a request that has the header of a send, and finishes its call. It is safe on any goroutine.
func (f *Frontend) Send(call netio.Call, request *remoting.Frame) {
	s := sender{broker: f.broker, conn: call.Conn()}
	if err := s.send(call, request); err != nil {
		call.Fail(err)
	}
	s.flush()
}

func (s *sender) send(call netio.Call, request *remoting.Frame) error {
	h, d := &s.header, &s.draft
	if err := h.Decode(request.Fields); err != nil {
		return err
	}
	if h.Batch || request.Code == remoting.SendBatchMessage {
		return s.sendBatch(call, request.Body)
	}
	if err := s.prepare(record.BatchItem{Flag: h.Flag, Body: request.Body, Properties: h.Properties}, false); err != nil {
		return err
	}
	p, err := s.parcelFor(d.Topic, entry.HeaderSize+d.MaxSize()+len(d.Trailer))
	if err != nil {
		return err
	}
	p.Add(d)
	p.calls = append(p.calls, call)
	return nil
}

func (s *sender) prepare(item record.BatchItem, inBatch bool) error {
	h, d := &s.header, &s.draft
	d.Message = record.Message{
		Topic: h.Topic, Body: item.Body, Properties: item.Properties, Flag: item.Flag,
		BornHost: s.conn.RemoteAddr(), BornTime: h.BornTime, QueueID: h.QueueID, SysFlag: h.SysFlag, ReconsumeTimes: h.ReconsumeTimes,
	}
	d.Sender, d.Group, d.MaxReconsumeTimes, d.InBatch = s.conn, h.Group, h.MaxReconsumeTimes, inBatch
	return s.broker.Prepare(d)
}

func (s *sender) sendBatch(call netio.Call, body []byte) error {
	const addedToEach = 128 // about what an entry has beyond its item, the topic apart
	if bytes.HasPrefix(s.header.Topic, []byte(remoting.RetryPrefix)) {
		return remoting.Errorf(remoting.MessageIllegal, "a retry topic takes no batches")
	}
	count, err := countItems(body)
	if err != nil {
		return err
	}
	if err := s.checkBatchHeader(body); err != nil {
		return err
	}
	p, err := s.parcelFor(s.header.Topic, len(body)+count*(addedToEach+len(s.header.Topic)))
	if err != nil {
		return err
	}
	for i := range count {
		var item record.BatchItem
		item, body, _ = record.CutBatchItem(body)
		if err := s.prepare(item, true); err != nil {
			if i > 0 {
				p.DropLast()
			}
			return err
		}
		if i == 0 {
			p.Add(&s.draft)
		} else {
			p.Extend(&s.draft)
		}
	}
	p.calls = append(p.calls, call)
	return nil
}

// checkBatchHeader refuses a header that asks to hold the batch back, since its properties are not stored.
func (s *sender) checkBatchHeader(body []byte) error {
	err := s.prepare(record.BatchItem{Body: body, Properties: s.header.Properties}, true)
	if err == nil && s.draft.Kind != entry.Message {
		return remoting.Errorf(remoting.MessageIllegal, "a batch cannot be delayed as a whole; give each of its messages the delay")
	}
	return err
}

func countItems(body []byte) (count int, err error) {
	for ; len(body) > 0 || count == 0; count++ {
		if count == MaxBatchMessages {
			return 0, remoting.Errorf(remoting.MessageIllegal, "the batch is over the limit of %d messages", MaxBatchMessages)
		}
		if _, body, err = record.CutBatchItem(body); err != nil {
			return 0, remoting.Errorf(remoting.MessageIllegal, "%v", err)
		}
	}
	return count, nil
}

// parcelFor returns a parcel for a topic that has room for size more bytes.
func (s *sender) parcelFor(name []byte, size int) (*parcel, error) {
	p, capacity := s.last, size
	if p == nil || p.to.Name() != string(name) {
		to, err := s.broker.Destination(name, s.header.TemplateTopic)
		if err != nil {
			return nil, err
		}
		if p == nil {
			capacity = max(size, s.lastSize)
		} else {
			s.park(p)
		}
		if p = s.open[to]; p == nil {
			p = newParcel(s, to, capacity)
		}
		delete(s.open, to)
	}
	if len(p.Entries)+size > cap(p.Entries) {
		full := p
		p = newParcel(s, full.to, max(size, min(2*cap(full.Entries), parcelSize)))
		full.post()
	}
	s.last = p
	return p, nil
}

func (s *sender) park(p *parcel) {
	if s.open == nil {
		s.open = map[*topic.Handle]*parcel{}
	}
	s.open[p.to] = p
}

func (s *sender) flush() {
	if s.last == nil {
		return
	}
	s.lastSize = min(len(s.last.Entries), parcelSize)
	s.last.post()
	for _, p := range s.open {
		p.post()
	}
	clear(s.open)
	// The header and draft may point into a large frame, which an idle connection must not pin.
	s.last, s.header, s.draft = nil, remoting.SendHeader{}, messages.Draft{Scratch: s.draft.Scratch}
	if cap(s.draft.Scratch) > 1<<10 {
		s.draft.Scratch = nil
	}
}
