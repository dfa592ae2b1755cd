package grpcfront

import (
	"cmp"
	"unicode/utf16"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/auth"
	"github.com/apogee-mq/apogee/messages/mqv2"
)

// MaxSendMessages bounds one call.
const MaxSendMessages = 1024

// MaxRequestSize has room for a body and all that may come with it.
func MaxRequestSize(maxBodySize int) int { return maxBodySize + 256<<10 }

func (s *Service) checkSend(c *call, r *mqv2.SendMessageRequest) error {
	if len(r.Messages) == 0 || len(r.Messages) > MaxSendMessages {
		return refuse(mqv2.Code_MESSAGE_CORRUPTED, "a send has 1 to %d messages, not %d", MaxSendMessages, len(r.Messages))
	}
	topic, cfg := r.Messages[0].Topic.GetName(), s.Broker.Config()
	if err := c.mayUse(auth.Pub, topic); err != nil {
		return err
	}
	for _, m := range r.Messages {
		if m.Topic.GetName() != topic {
			return refuse(mqv2.Code_MESSAGE_CORRUPTED, "the messages of a send must be of one topic")
		}
		if err := checkMessage(m, cfg); err != nil {
			return err
		}
	}
	return nil
}

// send chooses each message's master and queue, whatever the client chose.
func (s *Service) send(c *call, r *mqv2.SendMessageRequest) (*mqv2.SendMessageResponse, error) {
	if err := s.checkSend(c, r); err != nil {
		return nil, err
	}
	topic := r.Messages[0].Topic.Name
	found, err := s.routeOf(topic)
	if codeOf(err) == mqv2.Code_TOPIC_NOT_FOUND {
		found, err = s.create(c, topic)
	}
	if err != nil {
		return nil, err
	}
	anyMaster := s.writable(found, s.turn.Add(1))
	if anyMaster == nil {
		return nil, refuse(mqv2.Code_FORBIDDEN, "topic %s has no writable queue", topic)
	}
	targets, split := make([]*master, len(r.Messages)), false
	for i, m := range r.Messages {
		system := m.SystemProperties
		targets[i], system.QueueId = anyMaster, messages.AnyQueue
		if group := cmp.Or(system.GetMessageGroup(), system.GetLiteTopic()); group != "" {
			if found.blind != nil {
				return nil, found.blind // a guess could break the group's order
			}
			targets[i], system.QueueId = queueFor(found, group)
		}
		if system.MessageType == mqv2.MessageType_TRANSACTION {
			s.notePublisher(c, topic)
		}
		split = split || targets[i] != targets[0]
	}
	if split {
		return s.sendApart(c, found, r, targets), nil
	}
	return s.ops.send.at(c, targets[0], r)
}

func (s *Service) sendApart(c *call, found *route, r *mqv2.SendMessageRequest, targets []*master) *mqv2.SendMessageResponse {
	entries := make([]*mqv2.SendResultEntry, len(r.Messages))
	for _, m := range found.masters {
		part, places := &mqv2.SendMessageRequest{}, []int(nil)
		for i, target := range targets {
			if target == m {
				part.Messages, places = append(part.Messages, r.Messages[i]), append(places, i)
			}
		}
		if len(places) == 0 {
			continue
		}
		answer, err := s.ops.send.at(c, m, part)
		for i, place := range places {
			if entries[place] = (&mqv2.SendResultEntry{Status: statusOf(err)}); err == nil {
				entries[place] = answer.Entries[i]
			}
		}
	}
	return &mqv2.SendMessageResponse{Status: overall(entries), Entries: entries}
}

// writable is the first master from a turn on that takes sends, one that is not failing if there is any.
func (s *Service) writable(found *route, turn uint32) (chosen *master) {
	count := uint32(len(found.masters))
	for i := range count {
		if m := found.masters[(turn%count+i)%count]; m.writeQueues() > 0 {
			if chosen = m; count == 1 || !s.health.avoids(m.name) {
				break
			}
		}
	}
	return chosen
}

// queueFor puts a message group where RocketMQ's proxy would, so that its order survives a move from there.
// The route must have a writable queue.
func queueFor(found *route, group string) (*master, int32) {
	var queues, hash int32
	for _, m := range found.masters {
		queues += m.writeQueues()
	}
	var room [MaxMessageGroupSize]uint16
	units := room[:0]
	for _, r := range group {
		units = utf16.AppendRune(units, r)
	}
	for _, unit := range units {
		hash = 31*hash + int32(unit)
	}
	id, i := jumpHash(uint64(int64(hash)), queues), 0
	for ; id >= found.masters[i].writeQueues(); i++ {
		id -= found.masters[i].writeQueues()
	}
	return found.masters[i], id
}

// jumpHash is Lamping and Veach's consistent hash: with one more bucket, only the keys that go to it move.
func jumpHash(key uint64, buckets int32) (bucket int32) {
	for next := 0.0; next < float64(buckets); {
		bucket, key = int32(next), key*2862933555777941757+1
		next = float64(bucket+1) / (float64(key>>33+1) / (1 << 31))
	}
	return bucket
}
