package transaction

import (
	"bytes"

	"github.com/apogee-mq/apogee/actors/frontend"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/netio"
)

// Serve adds the handlers.
func (t *Transactions) Serve(front *frontend.Frontend) {
	front.HandleInline(t.serveEnd, remoting.EndTransaction)
	front.Handle(t.serveResume, remoting.ResumeCheckHalfMessage)
	front.Handle(t.serveList, remoting.ListTransactions)
}

func (t *Transactions) serveList(*frontend.Request) (remoting.Command, error) {
	list := []remoting.HeldMessage{}
	for _, u := range Oldest(t.broker, remoting.MaxHeldListed) {
		list = append(list, remoting.HeldMessage{
			OffsetID: string(record.AppendID(nil, t.broker.Addr, u.ID)), ID: u.Key, Topic: u.Topic, Time: max(u.BornTime.UnixMilli(), 0),
			Producer: u.Group, Checks: u.Checks,
		})
	}
	return remoting.JSONBody(list)
}

func (t *Transactions) serveEnd(call netio.Call, request *remoting.Frame) error {
	r := request.Fields.Reader()
	d := Decision{
		ID: r.Int64("commitLogOffset"), Group: r.Bytes("producerGroup"),
		Key: request.Fields.Get("transactionId"), FromCheck: r.BoolOr("fromTransactionCheck", false),
	}
	outcome := r.Int32("commitOrRollback")
	if r.Err() != nil {
		return r.Err()
	}
	switch outcome {
	case 0:
	case record.FlagCommitted:
		d.Outcome = Commit
	case record.FlagTransaction:
		d.Outcome = Rollback
	default:
		return remoting.Errorf(remoting.InvalidParameter, "commitOrRollback is 0 (unknown), 8 (commit) or 12 (rollback), not %d", outcome)
	}
	// A client that makes no UNIQ_KEY knows its message by the offset id.
	if id := request.Fields.Get("msgId"); len(d.Key) == 0 && !bytes.Equal(id, record.AppendID(nil, t.broker.Addr, d.ID)) {
		d.Key = id
	}
	t.End(d, call.Fail)
	return nil
}

func (t *Transactions) serveResume(r *frontend.Request) (remoting.Command, error) {
	_, position, err := record.ParseID(r.StringOr("msgId", ""))
	if err != nil {
		return frontend.Done(remoting.Errorf(remoting.InvalidParameter, "msgId: %v", err))
	}
	return frontend.Done(t.Resume(position))
}
