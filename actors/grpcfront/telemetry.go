package grpcfront

import (
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/netio/grpcio"
)

// serveTelemetry ends a stream that it refuses, which has an SDK try again a second later.
func (s *Service) serveTelemetry(c *call, conn *grpcio.Conn, stream grpc.ServerStream) error {
	err := c.admit(&s.receives, 0)
	if err == nil {
		defer s.receives.give(MinCallCharge)
		err = s.converse(c, conn, stream)
	}
	if _, isOfStream := status.FromError(err); isOfStream || errors.Is(err, io.EOF) {
		return status.Convert(ignoreEOF(err)).Err()
	}
	refusal := c.refused("Telemetry", err)
	_ = stream.SendMsg(&mqv2.TelemetryCommand{Status: refusal}) // the stream's end says the same
	code := codes.InvalidArgument
	if isPassing(err) {
		code = codes.Unavailable
	} else if refusal.Code == mqv2.Code_UNAUTHORIZED {
		code = codes.PermissionDenied
	}
	return status.Error(code, refusal.Message)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *Service) converse(c *call, conn *grpcio.Conn, stream grpc.ServerStream) error {
	cl, err := s.clientOf(c)
	if err != nil {
		return err
	}
	cl.countStream(1)
	defer cl.countStream(-1)
	heard, ended := make(chan *mqv2.TelemetryCommand), make(chan error, 1)
	go func(done <-chan struct{}) {
		for {
			next := &mqv2.TelemetryCommand{}
			if err := conn.Stream(stream, next); err != nil {
				ended <- err
				return
			}
			select {
			case heard <- next:
			case <-done:
				return
			}
		}
	}(c.Done())
	dismissed := cl.alive.Done()
	var overdue <-chan time.Time
	for err == nil {
		var say *mqv2.TelemetryCommand
		select {
		case next := <-heard:
			if cl.alive.Err() != nil {
				return nil // it speaks after its goodbye, and needs a new session for that
			}
			say, err = s.hear(c, cl, next)
		case next := <-cl.commands:
			say = next()
		case err = <-ended:
		case <-s.running.Done():
			return status.Error(codes.Unavailable, "the server is stopping")
		case <-dismissed:
			// The client ends the stream right after its goodbye. If the server were first, the Node.js SDK would
			// open another a second later, which keeps its process from ever exiting.
			dismissed, overdue = nil, time.After(goodbyeGrace)
		case <-overdue:
			return nil
		}
		if say != nil {
			err = stream.SendMsg(say)
		}
	}
	return err
}

func (cl *session) countStream(change int) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.streams += change
	cl.expiresAt = time.Now().Add(reconnectGrace)
}

// hear returns the answer to a client's command, if it has one.
func (s *Service) hear(c *call, cl *session, heard *mqv2.TelemetryCommand) (*mqv2.TelemetryCommand, error) {
	if err := c.authenticate(); err != nil { // the user may have changed since the stream began
		return nil, err
	}
	stated := heard.GetSettings()
	if stated == nil {
		s.passAnswer(cl, heard)
		return nil, nil
	}
	if err := s.checkSettings(c, stated); err != nil {
		return nil, err
	}
	answer, err := s.complete(c, stated)
	if err == nil {
		err = checkPairing(isLiteClient(stated), isLiteAnswer(answer), stated.GetSubscription().GetGroup().GetName())
	}
	if err != nil {
		return nil, err
	}
	if err := s.state(cl, stated); err != nil {
		return nil, err
	}
	return &mqv2.TelemetryCommand{Status: ok, Command: &mqv2.TelemetryCommand_Settings{Settings: answer}}, nil
}

func (s *Service) state(cl *session, stated *mqv2.Settings) error {
	cl.mu.Lock()
	cl.settings = stated
	cl.mu.Unlock()
	return s.join(cl, stated)
}
