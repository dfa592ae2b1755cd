package relay

import (
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/cluster/wait"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

const (
	redialPause = 50 * time.Millisecond
	// maxKeptHeartbeat bounds what an idle connection holds. A larger heartbeat is passed on but not kept.
	maxKeptHeartbeat = 64 << 10
)

// parked is a request on its way to the master.
type parked struct {
	call    netio.Call
	request *remoting.Frame
	kind    kind
	until   time.Time
}

// session serves one client. While requests are queued a goroutine works them off in order, and later ones join them.
type session struct {
	gate *Gate
	conn *netio.Conn

	mu        sync.Mutex // also keeps the calls to local one at a time
	local     netio.Session
	queue     []parked
	pumping   bool
	closed    bool
	heartbeat *remoting.Frame // the last, to introduce the client to a master
	upstream  *upstream
}

func (s *session) Serve(call netio.Call, request *remoting.Frame) {
	kind := s.gate.kindOf(request)
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind == presence {
		s.notePresence(request)
	}
	if kind < read || !s.pumping && s.gate.route.Load().Mode == Local || !s.conn.Own() && s.gate.staysHere(s.conn.RemoteAddr(), request) {
		s.local.Serve(call, request)
		return
	}
	s.park(parked{call: call, request: request.Clone(), kind: kind, until: time.Now().Add(Patience)})
}

// notePresence opens no connection: consumers greet every replica, and most never ask one for anything.
func (s *session) notePresence(request *remoting.Frame) {
	if s.heartbeat = nil; request.Code == remoting.Heartbeat && sizeOf(request) <= maxKeptHeartbeat {
		s.heartbeat = request.Clone()
	}
	if s.upstream != nil && !s.upstream.ended() {
		// Only the last waits, since a copy is in no budget.
		s.queue = slices.DeleteFunc(s.queue, func(p parked) bool { return p.kind == presence })
		s.park(parked{request: request.Clone(), kind: presence})
	}
}

func sizeOf(request *remoting.Frame) int {
	size := len(request.Remark) + len(request.Body)
	for _, field := range request.Fields {
		size += len(field.Key) + len(field.Value)
	}
	return size
}

// park needs s.mu.
func (s *session) park(p parked) {
	s.queue = append(s.queue, p)
	if !s.pumping {
		s.pumping = true
		go s.pump()
	}
}

func (s *session) EndRead() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.local.EndRead()
}

// Close lets the queue run out first: clients send their last offsets and hang up.
func (s *session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; !s.pumping {
		s.finish()
	}
}

func (s *session) finish() {
	s.local.Close()
	if s.upstream != nil {
		go s.upstream.leave() // under TLS it writes, which an event loop must not wait for
	}
}

func (s *session) pump() {
	var batch []parked
	for {
		if batch = s.take(batch); len(batch) == 0 {
			return
		}
		switch r := s.gate.route.Load(); r.Mode {
		case Local:
			s.serveHere(batch, nil)
			batch = nil
		case Refuse:
			s.serveHere(batch, refusal(r.Cause))
			batch = nil
		case Forward:
			if err := s.forward(r, batch); err != nil {
				batch = s.wait(r, batch, "the master does not answer: "+err.Error())
			} else {
				batch = nil
			}
		case Wait:
			batch = s.wait(r, batch, r.Cause)
		}
	}
}

// take adds the queue to what is left over. With nothing to do it ends the pump.
func (s *session) take(left []parked) []parked {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := append(left, s.queue...)
	s.queue, s.pumping = nil, len(batch) > 0
	if !s.pumping && s.closed {
		s.finish()
	}
	return batch
}

func refusal(cause string) error {
	return remoting.Errorf(remoting.ServiceNotAvailable, "no master takes writes: %s", cause)
}

// serveHere has this node serve the requests, or with a refusal only the reads.
func (s *session) serveHere(batch []parked, refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range batch {
		if p.kind == write && refusal != nil {
			p.call.Fail(refusal)
		} else if p.kind != presence {
			s.local.Serve(p.call, p.request)
		}
	}
	s.local.EndRead()
}

// wait gives up on the requests that have waited long enough, and returns the others after a pause.
func (s *session) wait(r *route, batch []parked, cause string) (left []parked) {
	var overdue []parked
	now := time.Now()
	for _, p := range batch {
		if p.until.After(now) {
			left = append(left, p)
		} else {
			overdue = append(overdue, p)
		}
	}
	s.serveHere(overdue, refusal(cause))
	wait.For(r.ctx, redialPause)
	return left
}

// forward fails only if it has sent none of the requests.
func (s *session) forward(r *route, batch []parked) (err error) {
	u := s.upstream // only the pump changes it
	if u == nil || u.route != r || u.ended() {
		if u, err = s.dial(r); err != nil {
			return err
		}
		s.mu.Lock()
		if s.upstream = u; s.heartbeat != nil {
			batch = slices.Insert(slices.Clip(batch), 0, parked{request: s.heartbeat, kind: presence})
		}
		s.mu.Unlock()
	}
	return u.send(batch)
}

// takeBack is given the requests that a master left unanswered. A write may have been carried out.
func (s *session) takeBack(unanswered []parked, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range unanswered {
		if p.kind == read && !s.closed {
			p.until = time.Now().Add(Patience)
			s.park(p)
		} else {
			p.call.Fail(remoting.Errorf(remoting.ServiceNotAvailable, "the master was lost before it answered, so the outcome is unknown: %v", cause))
		}
	}
}
