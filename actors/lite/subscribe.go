package lite

import (
	"slices"

	"github.com/apogee-mq/apogee/actors/pop"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxNames is how many lite topics one change may name.
const MaxNames = 100_000

var errSlave = remoting.Errorf(remoting.ServiceNotAvailable, "this broker is a slave; ask the master")

// Change changes a client's set, and returns once that is in the log. The peer, which may be nil, is told when the
// client loses a lite topic to another.
func (s *Service) Change(c remoting.LiteChange, peer messages.Peer) error {
	b, err := s.admit(c.Group, c.Topic, c.Client, peer)
	if err != nil {
		return err
	}
	if len(c.Names) > MaxNames {
		return remoting.Errorf(remoting.TooManyLiteSubscriptions, "one request names at most %d lite topics, not %d", MaxNames, len(c.Names))
	}
	if c.Action == remoting.LiteAdd || c.Action == remoting.LiteReplace {
		if _, err := s.broker.Readable(c.Group, b.Parent, messages.AnyQueue); err != nil {
			return err
		}
	}
	switch {
	case b.Wildcard && c.Action == remoting.LiteAdd:
		return remoting.Errorf(remoting.IllegalOperation, "group %s has every lite topic (%s), so none can be added", c.Group, remoting.AttributeLiteWildcard)
	case b.Wildcard && c.Action == remoting.LiteReplace:
		return s.subscribeToAll(&b)
	case b.Wildcard: // the set is also that of the group's other clients
		return nil
	}
	change, err := s.plan(&b, &c)
	if err != nil {
		return err
	}
	var moves []byte
	if c.Action == remoting.LiteAdd && c.Start != (remoting.LiteStart{}) {
		if moves, err = s.planStart(&b, c.Names, c.Start); err != nil {
			return err
		}
	}
	return s.commit(&change, moves)
}

func (s *Service) admit(group, topic, client string, peer messages.Peer) (binding, error) {
	if s.broker.Journal.Store().Follower {
		return binding{}, errSlave
	}
	if err := checkClientID(client); err != nil {
		return binding{}, err
	}
	b, err := s.bind(group, topic)
	if err != nil {
		return b, err
	}
	return b, s.clients.hear(b.reader(client), client, peer, s.broker.Config().MaxLiteSubscriptions)
}

// plan finds what a change adds and drops. Clients list their whole set twice a minute, which mostly comes to nothing.
func (s *Service) plan(b *binding, c *remoting.LiteChange) (change state.LiteSubscription, err error) {
	table := s.broker.Journal.Store().Lites
	change.LiteReader, c.Names = b.reader(c.Client), slices.Compact(slices.Sorted(slices.Values(c.Names)))
	held, others, size := table.Among(change.LiteReader, c.Names)
	switch c.Action {
	case remoting.LiteAdd:
		change.Add, change.Rivalry = others, b.takeOver()
	case remoting.LiteRemove:
		change.Drop, change.RewindDropped = held, b.RewindOnLeave
	case remoting.LiteClear:
		change.Drop = table.Names(change.LiteReader)
	case remoting.LiteReplace:
		change.Drop = slices.DeleteFunc(table.Names(change.LiteReader), func(name string) bool {
			_, stays := slices.BinarySearch(held, name)
			return stays
		})
		// A client that has missed the news of a loss must not take the lite topic back by listing it.
		if change.Add = others; b.Exclusive {
			change.Rivalry = state.LiteYield
		}
	default:
		return change, remoting.Errorf(remoting.InvalidParameter, "%.100q is no action on a set of lite topics", c.Action)
	}
	for _, name := range change.Add {
		if err := remoting.CheckLiteTopicName(name); err != nil {
			return change, err
		}
	}
	if growth := len(change.Add) - len(change.Drop); growth > 0 && size+growth > int(b.Quota) {
		return change, remoting.Errorf(remoting.TooManyLiteSubscriptions, "a client of group %s may have %d lite topics (%s), not %d",
			b.group, b.Quota, remoting.AttributeLiteQuota, size+growth)
	}
	return change, nil
}

func (b *binding) takeOver() state.LiteRivalry {
	switch {
	case !b.Exclusive:
		return state.LiteShare
	case b.RewindOnLoss:
		return state.LiteTakeOverAndRewind
	}
	return state.LiteTakeOver
}

// planStart encodes the moves of a group's offsets. A lite topic that does not exist yet is read from its first message.
func (s *Service) planStart(b *binding, names []string, start remoting.LiteStart) (moves []byte, err error) {
	if start.Offset != nil && *start.Offset < 0 || start.Back != nil && *start.Back < 0 {
		return nil, remoting.Errorf(remoting.InvalidParameter, "an offset or a count of messages to start from cannot be negative")
	}
	store := s.broker.Journal.Store()
	for _, name := range names {
		topic, exists := store.Lites.Named(b.parent.ID, []byte(name))
		if !exists {
			continue
		}
		cursor := state.Cursor{Group: b.group, TopicID: b.parent.ID, QueueID: topic.QueueID}
		queue, err := store.Queue(cursor.TopicID, cursor.QueueID)
		current, offset := store.Pops.At(cursor).Floor, int64(0)
		switch {
		case err != nil:
		case start.Offset != nil:
			offset = *start.Offset
		case start.Time != nil:
			offset, err = queue.OffsetAt(*start.Time)
		case current == state.NoOffset:
			offset = queue.Next - *start.Back
		default:
			offset = current - *start.Back
		}
		if err != nil {
			return nil, s.broker.ReadFailed(err)
		}
		// A move forgets the deliveries, so one that leads nowhere would hand them out twice at once.
		if offset = min(max(offset, queue.Min), queue.Next); offset != current || b.takeOver() == state.LiteTakeOverAndRewind {
			moves = state.AppendReset(moves, state.Commit{Cursor: cursor, Offset: offset}, false)
		}
	}
	return moves, nil
}

func (s *Service) commit(change *state.LiteSubscription, moves []byte) error {
	if len(change.Add)+len(change.Drop)+len(moves) == 0 {
		return nil
	}
	if growth := int64(len(change.Add) - len(change.Drop)); growth > 0 {
		defer s.adding.Add(-growth)
		adding, limit := s.adding.Add(growth), s.broker.Config().MaxLiteSubscriptions
		if _, count := s.broker.Journal.Store().Lites.Count(); count+int(adding) > limit {
			return remoting.Errorf(remoting.TooManyLiteSubscriptions, "that would pass this broker's limit of %d lite subscriptions (maxLiteSubscriptionCount)", limit)
		}
	}
	return s.broker.Journal.Commit(append(state.AppendLiteSubscription(nil, change), moves...))
}

// lacksAll tells whether a wildcard group has yet to be given its set.
func (s *Service) lacksAll(b *binding) bool {
	_, _, size := s.broker.Journal.Store().Lites.Among(b.reader(""), nil)
	return size == 0
}

func (s *Service) subscribeToAll(b *binding) error {
	if !s.lacksAll(b) {
		return nil
	}
	return s.commit(&state.LiteSubscription{LiteReader: b.reader(""), Add: []string{state.AllLiteTopics}}, nil)
}

// Pop serves a request from the lite topics of the client that is its Reader. It does not block.
func (s *Service) Pop(r pop.Request, peer messages.Peer) {
	b, err := s.admit(r.Group, r.Topic, r.Reader, peer)
	if err != nil {
		r.Receiver.Fail(err)
		return
	}
	r.Receiver = &receiver{r.Receiver, &s.clients, clientKey{r.Group, r.Reader}}
	r.Topic, r.QueueID, r.Reader, r.FromLast, r.Whole = b.Parent, messages.AnyQueue, b.reader(r.Reader).Client, false, true
	if !b.Wildcard || !s.lacksAll(&b) {
		s.pops.Pop(r)
		return
	}
	go func() {
		if err := s.subscribeToAll(&b); err != nil {
			r.Receiver.Fail(err)
			return
		}
		s.pops.Pop(r)
	}()
}

type receiver struct {
	pop.Receiver
	clients *clients
	client  clientKey
}

func (r *receiver) Deliver(result pop.Result) {
	if len(result.Records) > 0 {
		r.clients.noteConsumed(r.client)
	}
	r.Receiver.Deliver(result)
}
