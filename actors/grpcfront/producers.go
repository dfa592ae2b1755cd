package grpcfront

import (
	"strconv"
	"strings"

	"github.com/apogee-mq/apogee/actors/timer"
	"github.com/apogee-mq/apogee/actors/transaction"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
)

// transactionID says where a half message is, so that any node can end its transaction.
func (s *Service) transactionID(position int64) string {
	return strconv.FormatInt(position, 10) + "@" + s.name
}

func parseTransactionID(id string) (position int64, masterName string, err error) {
	number, masterName, _ := strings.Cut(id, "@")
	if position, err = strconv.ParseInt(number, 10, 64); err != nil || masterName == "" {
		return 0, "", refuse(mqv2.Code_INVALID_TRANSACTION_ID, "%.80q is not a transaction id", id)
	}
	return position, masterName, nil
}

func (s *Service) endTransaction(c *call, r *mqv2.EndTransactionRequest) (*mqv2.EndTransactionResponse, error) {
	if err := checkProducer(c, r); err != nil {
		return nil, err
	}
	_, masterName, err := parseTransactionID(r.TransactionId)
	if err != nil {
		return nil, err
	}
	return s.ops.endTransaction.on(c, r.Topic.Name, masterName, r)
}

func (s *Service) endTransactionHere(_ *call, r *mqv2.EndTransactionRequest) (*mqv2.EndTransactionResponse, error) {
	position, _, err := parseTransactionID(r.TransactionId)
	if err != nil {
		return nil, err
	}
	if r.MessageId == "" {
		return nil, refuse(mqv2.Code_ILLEGAL_MESSAGE_ID, "ending a transaction takes its message's id")
	}
	d := transaction.Decision{
		ID: position, Group: []byte(r.Topic.Name), Key: []byte(r.MessageId), FromCheck: r.Source == mqv2.TransactionSource_SOURCE_SERVER_CHECK,
	}
	switch r.Resolution {
	case mqv2.TransactionResolution_COMMIT:
		d.Outcome = transaction.Commit
	case mqv2.TransactionResolution_ROLLBACK:
		d.Outcome = transaction.Rollback
	}
	done := make(chan error, 1)
	s.Transactions.End(d, func(err error) { done <- err })
	if err = <-done; remoting.StatusOf(err) == remoting.IllegalOperation {
		err = recode(mqv2.Code_INVALID_TRANSACTION_ID, err)
	}
	return &mqv2.EndTransactionResponse{Status: ok}, err
}

func (s *Service) recall(c *call, r *mqv2.RecallMessageRequest) (*mqv2.RecallMessageResponse, error) {
	if err := checkProducer(c, r); err != nil {
		return nil, err
	}
	masterName, err := timer.BrokerOf(r.RecallHandle)
	if err != nil {
		return nil, err
	}
	return s.ops.recall.on(c, r.Topic.Name, masterName, r)
}

func (s *Service) recallHere(_ *call, r *mqv2.RecallMessageRequest) (*mqv2.RecallMessageResponse, error) {
	id, err := s.Timers.Recall(r.Topic.Name, r.RecallHandle)
	return &mqv2.RecallMessageResponse{Status: ok, MessageId: text(id)}, err
}
