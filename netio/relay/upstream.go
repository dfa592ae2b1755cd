package relay

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio/client"
)

const (
	dialTimeout     = time.Second
	writeTimeout    = 10 * time.Second
	callbackTimeout = 30 * time.Second
)

var errReplaced = errors.New("it is no longer master")

// upstream is one client's connection to the master.
type upstream struct {
	route   *route
	session *session
	socket  net.Conn

	mu      sync.Mutex
	opaque  int32
	waiting map[int32]parked // nil once the connection has ended
}

func (s *session) dial(r *route) (*upstream, error) {
	ctx, cancel := context.WithTimeout(r.ctx, dialTimeout)
	defer cancel()
	socket, err := s.gate.dialer.Socket(ctx, r.Master)
	if err != nil {
		return nil, err
	}
	u := &upstream{route: r, session: s, socket: socket, waiting: map[int32]parked{}}
	go u.run()
	return u, nil
}

func (u *upstream) run() {
	stop := context.AfterFunc(u.route.ctx, func() { _ = u.socket.Close() })
	err := u.readFrames()
	if !stop() {
		err = errReplaced
	}
	_ = u.socket.Close()
	u.mu.Lock()
	unanswered := slices.Collect(maps.Values(u.waiting))
	u.waiting = nil
	u.mu.Unlock()
	if len(unanswered) > 0 {
		time.Sleep(redialPause) // in case the master hangs up at once, every time
		u.session.takeBack(unanswered, err)
	}
}

func (u *upstream) ended() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.waiting == nil
}

// leave lets the master read what it has been sent, and then hang up.
func (u *upstream) leave() {
	if socket, ok := u.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite() // fails only if the connection has ended
	}
	_ = u.socket.SetReadDeadline(time.Now().Add(dialTimeout))
}

// send fails only if it has sent none of the requests.
func (u *upstream) send(batch []parked) error {
	var frames []byte
	u.mu.Lock()
	if u.waiting == nil {
		u.mu.Unlock()
		return net.ErrClosed
	}
	for _, p := range batch {
		u.opaque++
		frames = p.request.AppendRelayed(frames, u.opaque)
		if p.kind != presence && !p.request.IsOneWay() {
			u.waiting[u.opaque] = p
		}
	}
	u.mu.Unlock()
	u.write(frames)
	for _, p := range batch {
		if p.kind != presence && p.request.IsOneWay() {
			p.call.Fail(nil)
		}
	}
	return nil
}

// write leaves a failure to the reader, which meets the closed socket.
func (u *upstream) write(frames []byte) {
	_ = u.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := u.socket.Write(frames); err != nil {
		_ = u.socket.Close()
	}
}

func (u *upstream) readFrames() error {
	for frames := client.NewFrameReader(u.socket); ; {
		frame, err := frames.Next()
		switch {
		case err != nil:
			return err
		case frame.IsResponse():
			u.mu.Lock()
			p, found := u.waiting[frame.Opaque]
			delete(u.waiting, frame.Opaque)
			u.mu.Unlock()
			if found {
				p.call.Reply(frame.Command())
			}
		case frame.IsOneWay():
			u.session.conn.Notify(frame.Command())
		default:
			go u.callBack(frame.Clone())
		}
	}
}

// callBack passes on a request from the master to the client, and the client's answer.
func (u *upstream) callBack(request *remoting.Frame) {
	ctx, cancel := context.WithTimeout(u.route.ctx, callbackTimeout)
	defer cancel()
	var answer remoting.Command
	if response, err := u.session.conn.Request(ctx, request.Command()); err != nil {
		answer = remoting.Command{Code: remoting.SystemError, Remark: err.Error()}
	} else {
		answer = response.Command()
	}
	u.write(answer.Append(nil, request.Response(answer.Code)))
}
