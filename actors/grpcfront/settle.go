package grpcfront

import (
	"sync"

	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/actors/retry"
	"github.com/apogee-mq/apogee/messages/mqv2"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxAckEntries bounds one call.
const MaxAckEntries = 1024

func checkAck(c *call, r *mqv2.AckMessageRequest) error {
	if len(r.Entries) == 0 || len(r.Entries) > MaxAckEntries {
		return refuse(mqv2.Code_BAD_REQUEST, "an ack has 1 to %d entries, not %d", MaxAckEntries, len(r.Entries))
	}
	return checkConsumer(c, r)
}

// settling reads the handle of a delivery that the client is done with, or takes over.
func (s *Service) settling(c *call, r aboutConsumption, encoded string) (handle, error) {
	h, err := parseHandle(r, encoded)
	if err == nil && h.expiresAt == 0 {
		s.stopRenewing(c, encoded)
	}
	return h, err
}

func (s *Service) ack(c *call, r *mqv2.AckMessageRequest) (*mqv2.AckMessageResponse, error) {
	if err := checkAck(c, r); err != nil {
		return nil, err
	}
	masterNames, split := make([]string, len(r.Entries)), false
	for i, e := range r.Entries {
		if h, err := s.settling(c, r, e.ReceiptHandle); err == nil {
			masterNames[i] = h.master
		}
		split = split || masterNames[i] != masterNames[0]
	}
	if !split {
		return s.ackOn(c, masterNames[0], r), nil
	}
	places := map[string][]int{}
	for i, name := range masterNames {
		places[name] = append(places[name], i)
	}
	results := make([]*mqv2.AckMessageResultEntry, len(r.Entries))
	for name, own := range places {
		part := &mqv2.AckMessageRequest{Group: r.Group, Topic: r.Topic}
		for _, i := range own {
			part.Entries = append(part.Entries, r.Entries[i])
		}
		for i, result := range s.ackOn(c, name, part).Entries {
			results[own[i]] = result
		}
	}
	return &mqv2.AckMessageResponse{Status: overall(results), Entries: results}, nil
}

// ackOn answers each entry. Those that name no master are refused here.
func (s *Service) ackOn(c *call, masterName string, r *mqv2.AckMessageRequest) (response *mqv2.AckMessageResponse) {
	var err error
	if masterName == "" || s.isHere(masterName) {
		response, err = s.ackHere(c, r)
	} else {
		response, err = s.ops.ack.on(c, r.Topic.Name, masterName, r)
	}
	if err != nil {
		response = &mqv2.AckMessageResponse{Status: statusOf(err)}
		for _, e := range r.Entries {
			response.Entries = append(response.Entries, &mqv2.AckMessageResultEntry{MessageId: e.MessageId, ReceiptHandle: e.ReceiptHandle, Status: response.Status})
		}
	}
	if status := response.Status; status.GetCode() != mqv2.Code_OK {
		c.refused("AckMessage", refuse(status.GetCode(), "%s", status.GetMessage()))
	}
	return response
}

// ackHere needs no batching of its own: the acks that reach the pop decider together share an append.
func (s *Service) ackHere(_ *call, r *mqv2.AckMessageRequest) (*mqv2.AckMessageResponse, error) {
	results := make([]*mqv2.AckMessageResultEntry, len(r.Entries))
	var pending sync.WaitGroup
	for i, e := range r.Entries {
		result := &mqv2.AckMessageResultEntry{MessageId: e.MessageId, ReceiptHandle: e.ReceiptHandle}
		results[i] = result
		h, err := s.liveHandle(r, e.ReceiptHandle)
		if err != nil {
			result.Status = statusOf(err)
			continue
		}
		pending.Add(1)
		s.Pops.Ack(&pop.Ack{Receipt: h.Receipt, Offsets: []int64{h.offset}, Done: func(err error) {
			result.Status = statusOf(blameHandle(err))
			pending.Done()
		}})
	}
	pending.Wait()
	return &mqv2.AckMessageResponse{Status: overall(results), Entries: results}, nil
}

// blameHandle translates the refusal of a receipt.
func blameHandle(err error) error {
	if status := remoting.StatusOf(err); status == remoting.NoMessage || status == remoting.MessageIllegal {
		return badHandle("%v", err)
	}
	return err
}

func checkChange(c *call, r *mqv2.ChangeInvisibleDurationRequest) error {
	if err := checkConsumer(c, r); err != nil {
		return err
	}
	return checkInvisible(r.InvisibleDuration.AsDuration(), 0)
}

func (s *Service) changeInvisible(c *call, r *mqv2.ChangeInvisibleDurationRequest) (*mqv2.ChangeInvisibleDurationResponse, error) {
	var response *mqv2.ChangeInvisibleDurationResponse
	var h handle
	err := checkChange(c, r)
	if err == nil {
		h, err = s.settling(c, r, r.ReceiptHandle)
	}
	if err == nil {
		response, err = s.ops.changeInvisible.on(c, r.Topic.Name, h.master, r)
	}
	if err != nil { // SDKs keep the handle of the response before they look at its status
		response = &mqv2.ChangeInvisibleDurationResponse{Status: c.refused("ChangeInvisibleDuration", err), ReceiptHandle: r.ReceiptHandle}
	}
	return response, nil
}

func (s *Service) changeInvisibleHere(_ *call, r *mqv2.ChangeInvisibleDurationRequest) (*mqv2.ChangeInvisibleDurationResponse, error) {
	h, err := s.liveHandle(r, r.ReceiptHandle)
	if err != nil {
		return nil, err
	}
	invisible, done := r.InvisibleDuration.AsDuration(), make(chan error, 1)
	s.Pops.Extend(&pop.Extension{Receipt: h.Receipt, Offset: h.offset, Invisible: invisible, Suspend: r.GetSuspend(), Done: func(poppedAt int64, err error) {
		h.PoppedAt, h.expiresAt = poppedAt, poppedAt+invisible.Milliseconds()
		done <- err
	}})
	if err := <-done; err != nil {
		return nil, blameHandle(err)
	}
	return &mqv2.ChangeInvisibleDurationResponse{Status: ok, ReceiptHandle: h.String()}, nil
}

func (s *Service) deadLetter(c *call, r *mqv2.ForwardMessageToDeadLetterQueueRequest) (*mqv2.ForwardMessageToDeadLetterQueueResponse, error) {
	if err := checkConsumer(c, r); err != nil {
		return nil, err
	}
	h, err := s.settling(c, r, r.ReceiptHandle)
	if err != nil {
		return nil, err
	}
	return s.ops.deadLetter.on(c, r.Topic.Name, h.master, r)
}

// deadLetterHere succeeds for a message that is already settled, since SDKs repeat the call until it does.
func (s *Service) deadLetterHere(_ *call, r *mqv2.ForwardMessageToDeadLetterQueueRequest) (*mqv2.ForwardMessageToDeadLetterQueueResponse, error) {
	response := &mqv2.ForwardMessageToDeadLetterQueueResponse{Status: ok}
	h, err := s.liveHandle(r, r.ReceiptHandle)
	if err != nil {
		return nil, err
	}
	topic, err := s.Broker.Topic(h.Topic)
	if err != nil {
		return nil, err
	}
	switch s.Broker.Journal.Store().Pops.Receipt(state.Cursor{Group: h.Group, TopicID: topic.ID, QueueID: h.QueueID}, h.offset, h.PoppedAt) {
	case state.ReceiptSettled:
		return response, nil
	case state.ReceiptUnknown, state.ReceiptSuperseded:
		return nil, badHandle("the receipt handle is not that of the message's last delivery")
	}
	position, err := s.positionOf(h)
	if err != nil {
		return nil, err
	}
	return response, s.setAside(h, position)
}

// positionOf asks the index: a position inside the handle would let a client name any message in the log.
func (s *Service) positionOf(h handle) (int64, error) {
	queue, err := s.Broker.Queue(h.Topic, h.QueueID)
	if err != nil {
		return 0, err
	}
	fetch, err := queue.Fetch(h.offset, 1, 1, nil)
	if err != nil {
		return 0, s.Broker.ReadFailed(err)
	}
	defer fetch.Release()
	if len(fetch.Slots) == 0 || fetch.Slots[0].Offset != h.offset {
		return 0, badHandle("the message has expired")
	}
	return fetch.Slots[0].Position, nil
}

// setAside stores a dead letter first, so that a crash can repeat the message but not lose it.
func (s *Service) setAside(h handle, position int64) error {
	if err := s.Retries.SendBack(retry.Failure{Group: h.Group, Position: position, Level: -1}); err != nil {
		return err
	}
	done := make(chan error, 1)
	s.Pops.Ack(&pop.Ack{Receipt: h.Receipt, Offsets: []int64{h.offset}, Done: func(err error) { done <- err }})
	return blameHandle(<-done)
}
