package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

type fault int

const (
	noFault fault = iota
	losesOne
	duplicatesOne
	swapsTwo
	flipsABit
	changesAKey
	shedsLoad
	refusesAll
	ignoresOne
	neverWakes
	pausesOnce
	ignoresFilters
	commitsRollbacks
	lacksTransactions
	firesEarly
	forgetsAcks
	neverRedelivers
	losesOnCrash
	findsAnother
)

const mockPause = 150 * time.Millisecond

// mock is a name server and broker in memory, which is right except for one fault.
type mock struct {
	fault fault
	addr  string

	mu       sync.Mutex
	struck   bool // a fault that happens once has happened
	owned    map[string]bool
	queues   map[string][]record.Record
	halves   []record.Message
	popNext  map[string]int
	hidden   map[string]map[int]time.Time
	sends    int
	acks     int
	accepted int
	crashes  int
}

func startMock(t *testing.T, f fault) *mock {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	m := &mock{
		fault: f, addr: listener.Addr().String(), owned: map[string]bool{},
		queues: map[string][]record.Record{}, popNext: map[string]int{}, hidden: map[string]map[int]time.Time{},
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go m.serve(conn)
		}
	}()
	return m
}

// serve holds a request by asking again until there is an answer.
func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	closed := make(chan struct{})
	defer close(closed)
	try := func(request *remoting.Frame) bool {
		m.mu.Lock()
		response := m.answer(request)
		m.mu.Unlock()
		if response != nil {
			_, _ = conn.Write(response.Append(nil, request.Response(0)))
		}
		return response != nil
	}
	for frames := client.NewFrameReader(conn); ; {
		request, err := frames.Next()
		if err != nil {
			return
		}
		if request = request.Clone(); try(request) || m.fault == neverWakes || m.fault == ignoresOne {
			continue
		}
		go func() {
			for answered := false; !answered; answered = try(request) {
				select {
				case <-closed:
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		}()
	}
}

func (m *mock) once(f fault, when bool) bool {
	strikes := m.fault == f && when && !m.struck
	m.struck = m.struck || strikes
	return strikes
}

func reply(code int32, body []byte, pairs ...any) *remoting.Command {
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	return &remoting.Command{Code: code, Fields: fields, Body: body}
}

func replyJSON(v any) *remoting.Command {
	body, _ := json.Marshal(v)
	return reply(0, body)
}

func (m *mock) answer(request *remoting.Frame) *remoting.Command {
	fields := request.Fields.Reader()
	number := func(key string) int { return int(fields.Int64Or(key, 0)) }
	topic := fields.StringOr("topic", "")
	queue := fmt.Sprint(topic, "/", number("queueId"))
	self := remoting.BrokerData{Name: "mock", Addrs: map[int64]string{0: m.addr}}
	switch request.Code {
	case remoting.GetClusterInfo:
		return replyJSON(remoting.ClusterInfo{Brokers: map[string]remoting.BrokerData{"mock": self}})
	case remoting.GetRoute:
		return replyJSON(remoting.TopicRoute{Brokers: []remoting.BrokerData{self}})
	case remoting.UpdateTopic:
		m.owned[topic], m.owned["route "+topic] = true, true
	case remoting.UpdateGroup:
		m.owned["group"] = true
	case remoting.DeleteTopicInBroker:
		delete(m.owned, topic)
	case remoting.DeleteTopicInNamesrv:
		delete(m.owned, "route "+topic)
	case remoting.DeleteGroup:
		delete(m.owned, "group")
	case remoting.Heartbeat:
	case remoting.SendMessageV2, remoting.SendBatchMessage:
		return m.send(request)
	case remoting.EndTransaction:
		if m.fault == lacksTransactions {
			return reply(remoting.RequestCodeNotSupported, nil)
		}
		if number("commitOrRollback") == 8 || m.once(commitsRollbacks, true) {
			m.store(m.halves[number("commitLogOffset")])
		}
	case remoting.GetMaxOffset:
		return reply(0, nil, "offset", len(m.queues[queue]))
	case remoting.QueryMessage:
		for _, queue := range m.queues {
			for _, message := range queue {
				if bytes.Equal(message.Properties().Get("UNIQ_KEY"), fields.Bytes("key")) || m.once(findsAnother, true) {
					return reply(0, message)
				}
			}
		}
		return reply(remoting.QueryNotFound, nil)
	case remoting.PullMessage:
		return m.pull(queue, number("queueOffset"), number("sysFlag"))
	case remoting.PopMessage:
		return m.pop(queue, time.Duration(number("invisibleTime"))*time.Millisecond)
	case remoting.AckMessage:
		if len(strings.Fields(fields.String("extraInfo"))) != 8 {
			return reply(remoting.InvalidParameter, nil)
		}
		m.acks++
		if m.fault != forgetsAcks || m.acks > testCount {
			delete(m.hidden[queue], number("offset"))
		}
	case remoting.ListActors:
		return replyJSON([]remoting.ActorStatus{{Name: "root", Supervisor: true, State: "running"}, {Name: "topic/a", State: "running", Restarts: m.crashes}})
	case remoting.CrashActor:
		if fields.String("name") != "topic/a" {
			return reply(remoting.InvalidParameter, nil)
		}
		m.crashes++
	default:
		return reply(remoting.RequestCodeNotSupported, nil)
	}
	return reply(0, nil)
}

func (m *mock) send(request *remoting.Frame) *remoting.Command {
	var h remoting.SendHeader
	if h.Decode(request.Fields) != nil || !m.owned[string(h.Topic)] || request.Language != remoting.LanguageJava {
		return reply(remoting.MessageIllegal, nil)
	}
	m.sends++
	switch {
	case m.fault == refusesAll, m.fault == shedsLoad && m.sends%3 == 0:
		return reply(remoting.ServiceNotAvailable, nil)
	case m.once(ignoresOne, m.sends == 7):
		return nil
	case m.once(pausesOnce, true):
		time.Sleep(mockPause)
	}
	m.accepted++
	message := record.Message{Topic: h.Topic, QueueID: h.QueueID, Body: request.Body, Properties: h.Properties}
	offset := len(m.queues[fmt.Sprint(string(h.Topic), "/", h.QueueID)])
	dueMillis, _ := strconv.ParseInt(string(message.Properties.Get("TIMER_DELIVER_MS")), 10, 64)
	switch {
	case message.Properties.Get("TRAN_MSG") != nil:
		m.halves = append(m.halves, message)
	case dueMillis > 0 && !m.once(firesEarly, true):
		time.AfterFunc(time.Until(time.UnixMilli(dueMillis)), func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.store(message)
		})
	case h.Batch:
		for rest := request.Body; len(rest) > 0; {
			var item record.BatchItem
			item, rest, _ = record.CutBatchItem(rest)
			message.Body, message.Properties = item.Body, item.Properties
			m.store(message)
		}
	case !m.once(losesOnCrash, m.crashes > 0):
		m.store(message)
	}
	return reply(0, nil, "queueOffset", offset, "msgId", string(record.AppendID(nil, netip.MustParseAddrPort(m.addr), int64(max(0, len(m.halves)-1)))))
}

func (m *mock) store(message record.Message) {
	queue := fmt.Sprint(string(message.Topic), "/", message.QueueID)
	m.queues[queue] = append(m.queues[queue], message.Append(nil))
}

func (m *mock) pull(queue string, offset, flags int) *remoting.Command {
	if m.once(swapsTwo, len(m.queues[queue]) > 1) {
		slices.Reverse(m.queues[queue][:2])
	}
	stored := m.queues[queue][offset:]
	switch {
	case len(stored) == 0 && flags&2 != 0:
		return nil
	case len(stored) == 0:
		return reply(remoting.PullNotFound, nil)
	}
	var body []byte
	stored = stored[:min(len(stored), messagesPerRead)]
	for i, message := range stored {
		message.Stamp(0, int64(offset+i), 0)
		isFilteredOut := flags&4 == 0 && string(message.Properties().Get("TAGS")) != "Tag0"
		switch {
		case isFilteredOut && !m.once(ignoresFilters, true), m.once(losesOne, true):
			continue
		case m.once(duplicatesOne, true):
			body = append(body, message...)
		case m.once(flipsABit, true):
			message.Body()[len(message.Body())/2] ^= 1
		case m.once(changesAKey, true):
			message.Properties().Get("UNIQ_KEY")[keySize-1] = 'x'
		}
		body = append(body, message...)
	}
	return reply(0, body, "nextBeginOffset", offset+len(stored))
}

func (m *mock) pop(queue string, invisible time.Duration) *remoting.Command {
	if m.hidden[queue] == nil {
		m.hidden[queue] = map[int]time.Time{}
	}
	var ready [][]byte
	deliver := func(offset int) {
		m.hidden[queue][offset] = time.Now().Add(invisible)
		m.queues[queue][offset].Stamp(0, int64(offset), 0)
		ready = append(ready, m.queues[queue][offset])
	}
	for offset, until := range m.hidden[queue] {
		if time.Now().After(until) && m.fault != neverRedelivers {
			deliver(offset)
		}
	}
	for ; m.popNext[queue] < len(m.queues[queue]) && len(ready) < messagesPerRead; m.popNext[queue]++ {
		deliver(m.popNext[queue])
		if m.once(duplicatesOne, true) {
			deliver(m.popNext[queue])
		}
	}
	if len(ready) == 0 {
		return nil
	}
	return reply(0, bytes.Join(ready, nil), "popTime", time.Now().UnixMilli(), "invisibleTime", invisible.Milliseconds(), "reviveQid", 0)
}
