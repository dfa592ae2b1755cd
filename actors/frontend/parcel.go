package frontend

import (
	"strconv"
	"sync"

	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/actors/topic"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// parcel is sends of one connection to one topic, which are stored together and answered with one write.
type parcel struct {
	messages.Produce
	broker *broker.Broker
	conn   *netio.Conn
	to     *topic.Handle
	calls  []netio.Call // one for each send
	done   func(error)
	ids    []byte
}

var parcels sync.Pool

func newParcel(s *sender, to *topic.Handle, capacity int) *parcel {
	p, _ := parcels.Get().(*parcel)
	if p == nil {
		p = &parcel{}
		p.done = p.answer
	}
	p.broker, p.conn, p.to = s.broker, s.conn, to
	p.Begin(capacity, p.done)
	if p.TemplateQueues = s.header.TemplateQueues; p.Template != string(s.header.TemplateTopic) {
		p.Template = string(s.header.TemplateTopic)
	}
	return p
}

func (p *parcel) post() {
	if len(p.calls) == 0 {
		p.recycle()
		return
	}
	p.to.Produce(&p.Produce)
}

func (p *parcel) recycle() {
	p.Release()
	clear(p.calls)
	p.calls, p.broker, p.conn, p.to = p.calls[:0], nil, nil, nil
	parcels.Put(p)
}

func (p *parcel) answer(err error) {
	const usualResponse = 320
	if err != nil {
		for _, call := range p.calls {
			call.Fail(err)
		}
		return
	}
	frames, entries := byteslice.Get(usualResponse * len(p.calls))[:0], p.Entries
	traceOn := strconv.AppendBool(make([]byte, 0, 8), p.broker.Config().TraceOn)
	for i := range p.Sends {
		send, head := &p.Sends[i], p.calls[i].Head()
		switch {
		case head.IsOneWay():
		case send.Err != nil:
			p.calls[i].Report(send.Err)
			frames = remoting.Command{Code: remoting.StatusOf(send.Err), Remark: send.Err.Error()}.Append(frames, head.Response(0))
		default:
			frames = p.appendReceipt(frames, head, send, entries[:send.Size], traceOn)
		}
		entries = entries[send.Size:]
	}
	p.conn.Finish(frames, p.calls...)
	byteslice.Put(frames)
	p.recycle()
}

func (p *parcel) appendReceipt(dst []byte, head remoting.Head, send *messages.Send, entries []byte, traceOn []byte) []byte {
	p.ids = p.ids[:0]
	for e := range entry.All(entries) {
		p.ids = append(record.AppendID(p.ids, p.broker.Addr, e.Record().Position()), ',')
	}
	first := entry.Entry(entries).Record()
	var e remoting.Encoder
	e.Begin(dst, head.Response(p.Shortfall), "")
	e.Plain("msgId", p.ids[:len(p.ids)-1])
	e.Int("queueId", int64(send.QueueID))
	e.Int("queueOffset", first.QueueOffset())
	if key := first.Properties().Get(record.PropertyUniqKey); key != nil {
		e.Bytes("transactionId", key)
	}
	e.Plain(broker.PropertyRegion, []byte(broker.Region))
	e.Plain(broker.PropertyTraceOn, traceOn)
	for key, value := range send.Receipt {
		e.String(key, value)
	}
	return e.End(0)
}
