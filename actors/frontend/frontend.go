// Package frontend turns a broker's Remoting requests into its operations, and their results into responses.
package frontend

import (
	"maps"
	"slices"

	"github.com/apogee-mq/apogee/actors/broker"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// Request is a request that may be kept, with a reader of its header fields.
type Request struct {
	*remoting.Frame
	remoting.FieldReader
	Conn *netio.Conn
}

// Err names the first missing or bad field that was read.
func (r *Request) Err() error { return r.FieldReader.Err() }

// Handler serves a request on a goroutine of its own, and may block.
type Handler func(*Request) (remoting.Command, error)

// InlineHandler serves a request on the event loop, so in order and without blocking. The frame's bytes last only
// until it returns. It finishes the call, now or later, unless it returns an error.
type InlineHandler func(netio.Call, *remoting.Frame) error

// Frontend implements [netio.Handler]. Handlers are added before the server starts.
type Frontend struct {
	broker *broker.Broker
	routes map[int32]InlineHandler
}

// New serves sends, pulls, offsets, membership, lookups, and changes to topics and groups.
func New(b *broker.Broker) *Frontend {
	f := &Frontend{broker: b, routes: map[int32]InlineHandler{}}
	f.servePulls()
	f.serveOffsets()
	f.serveClients()
	f.serveLookups()
	f.serveCatalog()
	return f
}

// Handle adds a handler for request codes.
func (f *Frontend) Handle(serve Handler, codes ...int32) {
	f.HandleInline(func(call netio.Call, frame *remoting.Frame) error {
		netio.Go(call, frame, func(frame *remoting.Frame) (remoting.Command, error) {
			return serve(&Request{Frame: frame, FieldReader: frame.Fields.Reader(), Conn: call.Conn()})
		})
		return nil
	}, codes...)
}

// HandleInline adds a handler for request codes.
func (f *Frontend) HandleInline(serve InlineHandler, codes ...int32) {
	for _, code := range codes {
		f.routes[code] = serve
	}
}

// Codes lists the requests that are served.
func (f *Frontend) Codes() []int32 {
	codes := slices.AppendSeq([]int32{remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage}, maps.Keys(f.routes))
	slices.Sort(codes)
	return codes
}

// Open implements [netio.Handler].
func (f *Frontend) Open(conn *netio.Conn) netio.Session {
	return &session{frontend: f, conn: conn, sender: sender{broker: f.broker, conn: conn}}
}

type session struct {
	frontend *Frontend
	conn     *netio.Conn
	sender   sender
}

func (s *session) Serve(call netio.Call, request *remoting.Frame) {
	var err error
	if code := request.Code; code == remoting.SendMessageV2 || code == remoting.SendMessage || code == remoting.SendBatchMessage {
		err = s.sender.send(call, request)
	} else if serve := s.frontend.routes[code]; serve != nil {
		err = serve(call, request)
	} else {
		err = remoting.Errorf(remoting.RequestCodeNotSupported, "request code %d is not supported", code)
	}
	if err != nil {
		call.Fail(err)
	}
}

func (s *session) EndRead() { s.sender.flush() }

func (s *session) Close() {
	s.sender.flush()
	s.frontend.broker.Members.Disconnect(s.conn)
}

// Done is the response to a request that has nothing to say but whether it worked.
func Done(err error) (remoting.Command, error) { return remoting.Command{}, err }
