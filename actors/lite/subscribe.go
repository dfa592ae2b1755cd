package lite

import (
	"slices"

	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/state"
)

// MaxNames is how many lite topics one change may name.
const MaxNames = 100_000

// Action is what a [Change] does with its names.
type Action string

// The actions, as the protocol names them.
const (
	Add     Action = "PARTIAL_ADD"
	Remove  Action = "PARTIAL_REMOVE"
	Replace Action = "COMPLETE_ADD"
	Clear   Action = "COMPLETE_REMOVE"
)

// Change changes a client's set of lite topics.
type Change struct {
	Action               Action
	Client, Group, Topic string
	Names                []string // at most [MaxNames], which the caller has checked with [remoting.CheckLiteTopicName]
	Origin               Origin   // with [Add]
}

// Origin moves a group in the lite topics that a client adds. With no field set the group stays where it is.
type Origin struct {
	Offset *int64 // cut to what the lite topic has
	Back   *int64 // messages before the group's offset, or before the end if it has none
	Time   *int64 // in epoch milliseconds
}

var errSlave = remoting.Errorf(remoting.ServiceNotAvailable, "this broker is a slave; ask the master")

// Change changes a client's set, and returns once that is in the log. The peer is told when the
// client loses a lite topic to another.
func (s *Service) Change(c Change, peer messages.Peer) error {
	b, err := s.admit(c.Group, c.Topic, c.Client, peer)
	if err != nil {
		return err
	}
	if c.Action == Add || c.Action == Replace {
		if _, err := s.broker.Readable(c.Group, b.Parent, messages.AnyQueue); err != nil {
			return err
		}
	}
	switch {
	case b.Wildcard && c.Action == Add:
		return remoting.Errorf(remoting.IllegalOperation, "group %s has every lite topic (%s), so none can be added", c.Group, remoting.AttributeLiteWildcard)
	case b.Wildcard && c.Action == Replace:
		return s.subscribeToAll(&b)
	case b.Wildcard: // the set is also that of the group's other clients
		return nil
	}
	change, err := s.plan(&b, &c)
	if err != nil {
		return err
	}
	var moves []byte
	if c.Action == Add && c.Origin != (Origin{}) {
		if moves, err = s.planStart(&b, c.Names, c.Origin); err != nil {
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
func (s *Service) plan(b *binding, c *Change) (change state.LiteSubscription, err error) {
	table := s.broker.Journal.Store().Lites
	change.LiteReader, c.Names = b.reader(c.Client), slices.Compact(slices.Sorted(slices.Values(c.Names)))
	held, others, size := table.Among(change.LiteReader, c.Names)
	switch c.Action {
	case Add:
		change.Add, change.Rivalry = others, b.takeOver()
	case Remove:
		change.Drop, change.RewindDropped = held, b.RewindOnLeave
	case Clear:
		change.Drop = table.Names(change.LiteReader)
	case Replace:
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
func (s *Service) planStart(b *binding, names []string, start Origin) (moves []byte, err error) {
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
