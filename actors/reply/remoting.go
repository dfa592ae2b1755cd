package reply

import (
	"context"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// Serve adds the handler. A reply is pushed first, so that its requester waits for no disk, and then stored like any send.
func (r *Replies) Serve(front *frontend.Frontend) {
	front.HandleInline(func(call netio.Call, request *remoting.Frame) error {
		request = request.Clone()
		var h remoting.SendHeader
		if err := h.Decode(request.Fields); err != nil {
			return err
		}
		if h.Batch {
			return remoting.Errorf(remoting.MessageIllegal, "replies cannot be sent in a batch")
		}
		if _, err := r.broker.Destination(h.Topic, h.TemplateTopic); err != nil {
			return err
		}
		go func() {
			err := r.Push(context.Background(), string(h.Group), &record.Message{
				Topic: h.Topic, Body: request.Body, Properties: h.Properties, BornHost: call.Conn().RemoteAddr(), BornTime: h.BornTime,
				QueueID: h.QueueID, Flag: h.Flag, SysFlag: h.SysFlag, ReconsumeTimes: h.ReconsumeTimes,
			})
			if err != nil {
				call.Fail(err)
				return
			}
			front.Send(call, request)
		}()
		return nil
	}, remoting.SendReplyMessage, remoting.SendReplyMessageV2)
}
