package pop

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// MaxBatchAck is how many messages one batch ack may name.
const MaxBatchAck = 1 << 16

// Serve adds the handlers of the Remoting requests.
func (s *Service) Serve(f *frontend.Frontend) {
	f.HandleInline(s.servePop, remoting.PopMessage, remoting.PeekMessage, remoting.Notification)
	f.HandleInline(s.serveAck, remoting.AckMessage)
	f.HandleInline(s.serveExtension, remoting.ChangeInvisibleTime)
	f.Handle(s.serveBatchAck, remoting.BatchAckMessage)
	f.Handle(s.servePollingInfo, remoting.PollingInfo)
}

// servePop ignores bornTime, which is from the client's clock.
func (s *Service) servePop(call netio.Call, frame *remoting.Frame) error {
	r := frame.Fields.Reader()
	request := Request{
		Group: r.String("consumerGroup"), Topic: r.String("topic"), QueueID: max(r.Int32("queueId"), -1),
		Wait: millis(r.Int64Or("pollTime", 0)), FromLast: r.Int32Or("initMode", 0) != 0,
		FilterType: r.StringOr("expType", ""), Expression: r.StringOr("exp", ""),
		Ordered: r.BoolOr("order", false), AttemptID: r.StringOr("attemptId", ""), Asker: call.Conn().Context(),
	}
	serve := s.Await
	switch frame.Code {
	case remoting.PopMessage:
		serve, request.MaxMessages, request.Invisible = s.Pop, int(r.Int32("maxMsgNums")), millis(r.Int64("invisibleTime"))
	case remoting.PeekMessage:
		serve, request.MaxMessages = s.Peek, min(int(r.Int32("maxMsgNums")), MaxMessages)
	}
	if r.Err() != nil {
		return r.Err()
	}
	request.Receiver = &receiver{call, frame.Code, request.Invisible, reviveQueue(request.Ordered), retryMarker(request.Topic)}
	serve(request)
	return nil
}

func millis(n int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(min(max(n, -most), most)) * time.Millisecond
}

func reviveQueue(ordered bool) int64 {
	if ordered {
		return remoting.OrderedReviveQueue
	}
	return 0
}

// retryMarker is how the Java client files a topic's messages when it builds their handles.
func retryMarker(topic string) byte {
	if strings.HasPrefix(topic, remoting.RetryPrefix) {
		return '1'
	}
	return '0'
}

type receiver struct {
	netio.Call
	code        int32
	invisible   time.Duration
	reviveQueue int64
	retryMarker byte
}

func (r *receiver) Gone() bool { return r.Conn().Closed() }

func (r *receiver) Deliver(result Result) {
	switch {
	case r.code == remoting.Notification:
		r.Reply(remoting.Command{Fields: map[string]string{"hasMsg": strconv.FormatBool(result.Ready), "pollingFull": "false"}})
	case len(result.Records) > 0:
		r.respond(remoting.Success, "", result)
	case r.code == remoting.PeekMessage:
		r.respond(remoting.PullNotFound, "", result)
	default:
		r.respond(remoting.PollingTimeout, "", result)
	}
}

func (r *receiver) Fail(err error) {
	switch {
	case remoting.StatusOf(err) != remoting.PollingFull:
		r.Call.Fail(err)
	case r.code == remoting.Notification:
		r.Reply(remoting.Command{Fields: map[string]string{"hasMsg": "false", "pollingFull": "true"}})
	default:
		r.respond(remoting.PollingFull, err.Error(), Result{})
	}
}

func (r *receiver) respond(status int32, remark string, result Result) {
	var header [1024]byte
	var e remoting.Encoder
	e.Begin(header[:0], r.Head().Response(status), remark)
	e.Int("popTime", result.PoppedAt)
	e.Int("invisibleTime", r.invisible.Milliseconds())
	e.Int("reviveQid", r.reviveQueue)
	e.Int("restNum", result.Rest)
	if len(result.Records) > 0 && r.code == remoting.PopMessage {
		var startsRoom, offsetsRoom [512]byte
		starts, offsets, queueID := startsRoom[:0], offsetsRoom[:0], int32(-1)
		for message := range Records(result.Records) {
			if message.QueueID() == queueID {
				offsets = strconv.AppendInt(append(offsets, ','), message.QueueOffset(), 10)
				continue
			}
			at := len(starts)
			queueID = message.QueueID()
			starts = strconv.AppendInt(append(starts, ';', r.retryMarker, ' '), int64(queueID), 10)
			starts = strconv.AppendInt(append(starts, ' '), message.QueueOffset(), 10)
			offsets = append(offsets, starts[at:]...)
		}
		e.Bytes("startOffsetInfo", starts[1:])
		e.Bytes("msgOffsetInfo", offsets[1:])
	}
	r.ReplyBulk(e.End(len(result.Records)), result.Records, result.Reserved)
}

func readReceipt(r *remoting.FieldReader) (receipt Receipt, offset int64, err error) {
	receipt, offset = Receipt{Group: r.String("consumerGroup"), Topic: r.String("topic"), QueueID: r.Int32("queueId")}, r.Int64("offset")
	handle, err := remoting.ParseReceiptHandle(r.Bytes("extraInfo"))
	if receipt.PoppedAt, receipt.Ordered = handle.PopTime, handle.Ordered; handle.Retry {
		// The client takes any topic with the retry prefix for its group's retry topic of another.
		receipt.Topic = strings.TrimPrefix(receipt.Topic, remoting.RetryPrefix+receipt.Group+"_")
	}
	return receipt, offset, cmp.Or(r.Err(), err)
}

func (s *Service) serveAck(call netio.Call, frame *remoting.Frame) error {
	r := frame.Fields.Reader()
	receipt, offset, err := readReceipt(&r)
	if err == nil {
		s.Ack(&Ack{Receipt: receipt, Offsets: []int64{offset}, Done: call.Fail})
	}
	return err
}

func (s *Service) serveExtension(call netio.Call, frame *remoting.Frame) error {
	r := frame.Fields.Reader()
	invisible := r.Int64("invisibleTime")
	receipt, offset, err := readReceipt(&r)
	if err != nil {
		return err
	}
	s.Extend(&Extension{Receipt: receipt, Offset: offset, Invisible: millis(invisible), Suspend: r.BoolOr("suspend", false), Done: func(poppedAt int64, err error) {
		response := remoting.Command{Code: remoting.StatusOf(err), Fields: map[string]string{
			"popTime": strconv.FormatInt(poppedAt, 10), "invisibleTime": strconv.FormatInt(invisible, 10),
			"reviveQid": strconv.FormatInt(reviveQueue(receipt.Ordered), 10),
		}}
		if err != nil {
			response.Remark = err.Error()
		}
		call.Reply(response)
	}})
	return nil
}

// serveBatchAck carries out each part that it can, and succeeds only if that is all of them.
func (s *Service) serveBatchAck(r *frontend.Request) (remoting.Command, error) {
	var body remoting.BatchAcks
	if err := remoting.DecodeBody(r.Body, &body); err != nil {
		return frontend.Done(err)
	}
	var acks []*Ack
	named, done := 0, make(chan error, min(len(body.Acks), MaxBatchAck))
	for _, part := range body.Acks {
		ack := &Ack{
			Receipt: Receipt{part.Group, part.Topic, part.QueueID, part.PopTime, part.ReviveQueue == remoting.OrderedReviveQueue},
			Done:    func(err error) { done <- err },
		}
		for offset := range part.Offsets() {
			if ack.Offsets, named = append(ack.Offsets, offset), named+1; named > MaxBatchAck {
				return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "the batch ack is over the limit of %d messages", MaxBatchAck))
			}
		}
		if len(ack.Offsets) > 0 {
			acks = append(acks, ack)
		}
	}
	if named == 0 {
		return frontend.Done(remoting.Errorf(remoting.NoMessage, "the batch ack names no message"))
	}
	for _, ack := range acks {
		s.Ack(ack)
	}
	var err error
	for range acks {
		err = cmp.Or(err, <-done)
	}
	return frontend.Done(err)
}

func (s *Service) servePollingInfo(r *frontend.Request) (remoting.Command, error) {
	group, topic, queueID := r.String("consumerGroup"), r.String("topic"), max(r.Int32("queueId"), -1)
	if r.Err() != nil {
		return frontend.Done(r.Err())
	}
	count, err := s.Waiting(group, topic, queueID)
	return remoting.Command{Fields: map[string]string{"pollingNum": strconv.Itoa(count)}}, err
}
