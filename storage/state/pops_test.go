package state

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
)

// popBench applies entries to one cursor, and takes the tables through a snapshot after each.
type popBench struct {
	*State
	t      *testing.T
	cursor Cursor
}

func newPopBench(t *testing.T) *popBench {
	b := &popBench{New(), t, Cursor{Group: "billing", TopicID: 1}}
	b.apply(AppendPutTopic(nil, remoting.NewTopicConfig("orders", 1), false))
	b.apply(AppendPutGroup(nil, remoting.NewGroupConfig("billing"), false))
	return b
}

func (b *popBench) apply(e entry.Entry) {
	for _, table := range b.byKind[e.Kind()] {
		require.NoError(b.t, table.apply(entry.Stored{Entry: e}))
	}
	var saved varint.Writer
	b.Save(&saved)
	var err error
	b.State, err = Restore(varint.NewReader(saved))
	require.NoError(b.t, err)
}

func (b *popBench) pop(at int64, whole bool, g Grant) {
	b.apply(AppendPop(nil, &Pop{Group: "billing", TopicID: 1, PoppedAt: at, VisibleAt: at + 10, Whole: whole, Grants: []Grant{g}}))
}

func (b *popBench) ack(at int64, offsets ...int64) {
	b.apply(AppendPopAck(nil, new(varint.Writer), b.cursor, at, offsets))
}

func (b *popBench) expect(committed int64, visibleAt int64, offsets ...int64) {
	b.t.Helper()
	var got []int64
	for _, d := range b.Pops.Visible(b.cursor, 0, visibleAt, 32) {
		got = append(got, d.Offset)
	}
	offset, _ := b.Offsets.At(b.cursor)
	require.Equal(b.t, offsets, got)
	require.Equal(b.t, committed, offset)
}

func TestPopsIgnoreDecisionsThatWereOvertaken(t *testing.T) {
	b := newPopBench(t)
	first := Grant{Seen: NoOffset, Next: 3, Fresh: []int64{0, 1, 2}}
	b.pop(100, false, first)
	b.pop(101, false, first)
	b.expect(0, 110, 0, 1, 2)

	b.ack(100, 0)
	b.pop(110, false, Grant{Seen: 3, Next: 3, Again: []int64{0, 1}})
	require.False(t, b.Pops.Granted(b.cursor, 0, 110), "it was acked first")
	require.True(t, b.Pops.Granted(b.cursor, 1, 110))

	b.apply(AppendPopExtend(nil, new(varint.Writer), b.cursor, 100, 1, 500, false))
	b.apply(AppendPopExtend(nil, new(varint.Writer), b.cursor, 100, 2, 500, false))
	b.pop(111, false, Grant{Seen: 3, Next: 3, Again: []int64{2}})
	b.expect(1, 499, 1)

	b.apply(AppendReset(nil, Commit{b.cursor, 0}, true))
	b.pop(200, false, Grant{Seen: 3, Next: 4, Fresh: []int64{3}})
	b.expect(0, Never)
	b.pop(201, false, Grant{Seen: 0, Next: 1, Fresh: []int64{0}})
	b.ack(110, 0)
	b.expect(0, Never, 0)
	_, pending := b.Resets.Pending(b.cursor)
	require.False(t, pending, "a later puller would be sent back")
}

func TestWholeBatchComesBackUntilItsFirstIsAcked(t *testing.T) {
	b := newPopBench(t)
	b.pop(100, true, Grant{Seen: NoOffset, Next: 3, Fresh: []int64{0, 1, 2}})
	b.ack(100, 1, 2)
	b.expect(0, 110, 0, 1, 2)

	b.pop(110, true, Grant{Seen: 3, Next: 3, Again: []int64{0, 1, 2}})
	b.ack(110, 1)
	b.ack(110, 0)
	b.expect(2, Never, 2)
}
