package storage_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/messages/varint"
	"github.com/apogee-mq/apogee/storage/commitlog"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

// liteBench has a parent P and a group G.
type liteBench struct {
	*bench
	parent *state.Topic
}

func newLiteBench(t *testing.T, seed uint64) *liteBench {
	b := &liteBench{bench: newBench(t, faultdisk.New(seed), "/store").mustOpen()}
	b.commit(state.AppendPutGroup(nil, remoting.NewGroupConfig("G"), false))
	b.makeParent()
	return b
}

func (b *liteBench) makeParent() {
	config := remoting.NewTopicConfig("P", 1)
	config.Attributes = map[string]string{"message.type": "LITE"}
	b.commit(state.AppendPutTopic(nil, config, false))
	b.parent = b.Topics.Named("P")
}

func (b *liteBench) to(dst []byte, name, body string) []byte {
	return b.parent.AppendMessage(dst, record.Message{Body: []byte(body), Properties: record.Properties(nil).Add(remoting.PropertyLiteTopic, []byte(name))})
}

func (b *liteBench) topic(name string) state.LiteTopic {
	topic, _ := b.Lites.Named(b.parent.ID, []byte(name))
	return topic
}

func (b *liteBench) expire(dst []byte, name string) []byte {
	return state.AppendLitesExpired(dst, b.parent.ID, []state.LiteTopic{b.topic(name)})
}

func (b *liteBench) in(name string) []string {
	if b.topic(name).QueueID == 0 {
		return nil
	}
	messages, err := b.read(b.parent.ID, b.topic(name).QueueID)
	require.NoError(b.t, err)
	return messages
}

func (b *liteBench) cursor(name string) state.Cursor {
	return state.Cursor{Group: "G", TopicID: b.parent.ID, QueueID: b.topic(name).QueueID}
}

func (b *liteBench) reader(client string) state.LiteReader {
	return state.LiteReader{Group: "G", TopicID: b.parent.ID, Client: client}
}

// take hands out one offset, hidden until a time.
func (b *liteBench) take(name string, offset, until int64) {
	c := b.cursor(name)
	b.commit(state.AppendPop(nil, &state.Pop{Group: "G", TopicID: c.TopicID, PoppedAt: b.now, VisibleAt: until, Grants: []state.Grant{
		{QueueID: c.QueueID, Seen: b.Pops.At(c).Next, Next: offset + 1, Fresh: []int64{offset}},
	}}))
}

func (b *liteBench) ack(name string, offset int64) {
	b.commit(state.AppendPopAck(nil, new(varint.Writer), b.cursor(name), b.now, []int64{offset}))
}

func (b *liteBench) due(client string, at int64) (names []string) {
	for _, queueID := range b.Lites.Due(b.reader(client), at, 1000, func(int32) bool { return false }) {
		names = append(names, b.Lites.NameOf(b.parent.ID, queueID))
	}
	slices.Sort(names)
	return names
}

func TestLiteTopicsMatchAModelThroughCrashesAndExpiry(t *testing.T) {
	type modelTopic struct {
		messages []string
		consumed int64
		out      bool
	}
	const far = 1 << 50
	for seed := range uint64(6) {
		b, random := newLiteBench(t, seed), rand.New(rand.NewPCG(seed, 0))
		model, subscribed := map[string]*modelTopic{}, map[string]bool{}
		b.commit(state.AppendLiteSubscription(nil, &state.LiteSubscription{LiteReader: b.reader("all"), Add: []string{state.AllLiteTopics}}))
		for step := range 250 {
			name := strings.Repeat("n", 1+random.IntN(3)) + strconv.Itoa(random.IntN(3))
			switch m, dice := model[name], random.IntN(20); {
			case dice < 6:
				if m == nil {
					m = &modelTopic{}
					model[name] = m
				}
				var entries []byte
				for range 1 + random.IntN(2) {
					entries, m.messages = b.to(entries, name, fmt.Sprint(step)), append(m.messages, fmt.Sprintf("%d:%d", len(m.messages), step))
				}
				b.commit(entries)
			case dice < 9:
				change := state.LiteSubscription{LiteReader: b.reader("some"), Add: []string{name}}
				if subscribed[name] = !subscribed[name]; !subscribed[name] {
					change.Add, change.Drop = nil, change.Add
				}
				b.commit(state.AppendLiteSubscription(nil, &change))
			case dice == 9:
				b.checkpoint()
			case dice == 10:
				b.reboot()
				b.mustOpen()
			case m == nil:
			case dice == 11:
				b.commit(b.expire(nil, name))
				delete(model, name)
			case m.out:
				b.ack(name, m.consumed)
				m.out, m.consumed = false, m.consumed+1
			case m.consumed < int64(len(m.messages)):
				b.take(name, m.consumed, far)
				m.out = true
			}
			var waiting, waitingSubscribed, unconsumed []string
			for _, name := range slices.Sorted(maps.Keys(model)) {
				m := model[name]
				require.Equal(t, m.messages, b.in(name), "seed %d, step %d", seed, step)
				if m.consumed == int64(len(m.messages)) {
					continue
				}
				if unconsumed = append(unconsumed, name); m.out {
					continue
				}
				if waiting = append(waiting, name); subscribed[name] {
					waitingSubscribed = append(waitingSubscribed, name)
				}
			}
			require.Equal(t, [][]string{waiting, waitingSubscribed, unconsumed},
				[][]string{b.due("all", b.now), b.due("some", b.now), b.due("all", far)}, "seed %d, step %d", seed, step)
			require.Equal(t, len(model), b.Lites.CountOf(b.parent.ID))
		}
	}
}

func TestManyLiteTopicsKeepTheirNamesWhileOthersGo(t *testing.T) {
	const count = 3000
	b := newLiteBench(t, 1)
	b.o.SegmentSize = 4 << 20
	b.mustOpen()
	var entries []byte
	for i := range 2 * count {
		entries = b.to(entries, strconv.Itoa(i%count), "m")
	}
	b.commit(entries)
	entries = nil
	for i := range count {
		if i%7 != 0 {
			entries = b.expire(entries, strconv.Itoa(i))
		}
	}
	b.commit(entries)
	for range 2 {
		for i := range count {
			var want []string
			if i%7 == 0 {
				want = []string{"0:m", "1:m"}
			}
			require.Equal(t, want, b.in(strconv.Itoa(i)), "lite topic %d", i)
		}
		b.checkpoint()
		b.mustOpen()
	}
}

func TestMessageThatRacesWithItsLiteTopicsExpiryIsKept(t *testing.T) {
	b := newLiteBench(t, 1)
	b.commit(state.AppendLiteSubscription(b.to(b.to(nil, "a", "old"), "b", "old"), &state.LiteSubscription{LiteReader: b.reader("c"), Add: []string{"a", "b"}}))
	b.take("a", 0, 1<<50)
	b.commit(b.to(b.expire(nil, "a"), "a", "after"))
	b.commit(b.expire(b.to(nil, "b", "before"), "b"))
	require.Equal(t, []string{"1:after"}, b.in("a"))
	require.Equal(t, []string{"0:old", "1:before"}, b.in("b"))
	require.Equal(t, []string{"a", "b"}, b.due("c", b.now))
}

func TestLiteTopicsGoWithTheirParentAndOffsetsWithTheirGroup(t *testing.T) {
	b := newLiteBench(t, 1)
	fill := func() {
		b.commit(state.AppendLiteSubscription(b.to(b.to(nil, "a", "x"), "a", "y"), &state.LiteSubscription{LiteReader: b.reader("c"), Add: []string{"a"}}))
		b.take("a", 0, 1<<50)
	}
	fill()
	b.commit(state.AppendDeleteTopic(nil, b.parent.ID))
	b.makeParent()
	topics, subscriptions := b.Lites.Count()
	require.Equal(t, []any{0, 0, state.LiteCensus{}}, []any{topics, subscriptions, b.Lites.Census()})
	fill()
	require.Equal(t, []string{"0:x", "1:y"}, b.in("a"))
	b.commit(state.AppendPutGroup(state.AppendDeleteGroup(nil, "G", false), remoting.NewGroupConfig("G"), false))
	topics, subscriptions = b.Lites.Count()
	require.Equal(t, []any{1, 0, int64(state.NoOffset)}, []any{topics, subscriptions, b.Pops.At(b.cursor("a")).Next})
}

func TestLiteTopicOutlivesTheLogThatMadeIt(t *testing.T) {
	b := newLiteBench(t, 1)
	b.commit(b.to(b.to(nil, "idle", "gone"), "busy", "gone"))
	require.NoError(t, b.Appender().Roll())
	for range 2 {
		b.commit(b.to(nil, "busy", "kept"))
		b.checkpoint()
	}
	require.NoError(t, b.Expire(b.end()))
	b.mustOpen()
	require.Empty(t, b.in("idle"))
	b.commit(b.to(nil, "idle", "new"))
	require.Equal(t, []string{"1:new"}, b.in("idle"))
	require.Equal(t, []string{"1:kept", "2:kept"}, b.in("busy"))
}

func TestRepairGivesNoLiteOffsetOutTwice(t *testing.T) {
	b := newLiteBench(t, 1)
	b.commit(state.AppendLiteSubscription(b.to(nil, "tail", "kept"), &state.LiteSubscription{LiteReader: b.reader("c"), Add: []string{"head", "tail"}}))
	var lost []int64
	for _, name := range []string{"head", "tail"} {
		lost = append(lost, b.end()+commitlog.HeaderSize+104)
		b.commit(b.to(nil, name, "lost"))
	}
	b.commit(b.to(nil, "head", "kept"))
	for offset := range int64(2) {
		b.take("tail", offset, 1<<50)
		b.ack("tail", offset)
	}
	b.commit(nil)
	b.close()
	files := b.image()
	segment := files.in("commitlog")[0]
	b.put(segment, flipped(flipped(files[segment], int(lost[0])), int(lost[1])))
	require.NotEmpty(t, b.repair().Damage)
	b.mustOpen().commit(b.to(nil, "tail", "new"))
	require.Equal(t, []string{"1:kept"}, b.in("head"))
	require.Equal(t, []string{"0:kept", "2:new"}, b.in("tail"))
	require.Equal(t, []string{"head", "tail"}, b.due("c", b.now))
}
