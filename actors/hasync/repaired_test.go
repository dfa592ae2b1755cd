package hasync_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

func TestCopyOfARepairedLogHasTheSameTopics(t *testing.T) {
	g, a, b, c := newGroup(t, 14)
	c.kill()
	g.elect(a, a)
	g.awaitServing(a)
	for _, name := range []string{"lost-topic", "t"} {
		require.NoError(t, a.journal.Commit(state.AppendPutTopic(nil, remoting.NewTopicConfig(name, 1), false)))
	}
	a.send("one", "two")
	a.kill()
	b.kill()
	a.flip("lost-topic")
	a.repair()
	for _, n := range g.nodes {
		n.start()
	}
	g.elect(a, a)
	g.awaitServing(a)
	g.awaitIdentical(a, c)
	g.await("the intact copy to be refused", func() bool { return strings.Contains(b.Status().Problem, "a repair has taken") })

	b.kill()
	b.disk = faultdisk.New(0)
	require.NoError(t, b.disk.MakeDir(storeDir))
	a.kill()
	b.start()
	g.elect(c, c)
	g.awaitServing(c)
	g.awaitIdentical(c, b)
	require.Equal(t, []string{"one", "two"}, c.bodies())
	require.Equal(t, []string{"one", "two"}, b.bodies())
}
