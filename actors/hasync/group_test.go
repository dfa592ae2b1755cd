package hasync_test

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/hasync"
	"github.com/apogee-mq/apogee/actors/journal"
	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/messages"
	"github.com/apogee-mq/apogee/messages/entry"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
	"github.com/apogee-mq/apogee/storage/state"
)

const (
	patience = 15 * time.Second
	storeDir = "/store"
	secret   = "the secret of the group"
)

// group is three replicas on disks that lose power, and a controller that the test drives.
type group struct {
	t     *testing.T
	nodes []*node

	mu          sync.Mutex
	assignment  replication.Assignment
	unreachable bool
}

type node struct {
	*hasync.Replica
	group   *group
	name    string
	addr    netip.AddrPort
	disk    *faultdisk.Disk
	tree    *supervise.Tree
	journal *journal.Journal
}

func newGroup(t *testing.T, seed uint64) (g *group, a, b, c *node) {
	t.Parallel()
	g = &group{t: t}
	for i, name := range []string{"a", "b", "c"} {
		n := &node{group: g, name: name, disk: faultdisk.New(3*seed + uint64(i))}
		require.NoError(t, n.disk.MakeDir(storeDir))
		n.start()
		t.Cleanup(n.kill)
		g.nodes = append(g.nodes, n)
	}
	return g, g.nodes[0], g.nodes[1], g.nodes[2]
}

// runningGroup has a for its master, all three in sync, and a topic.
func runningGroup(t *testing.T, seed uint64) (g *group, a, b, c *node) {
	g, a, b, c = newGroup(t, seed)
	g.elect(a, a)
	g.awaitInSync("a", "b", "c")
	g.awaitServing(a)
	require.NoError(t, a.journal.Commit(state.AppendPutTopic(nil, remoting.NewTopicConfig("t", 1), false)))
	g.await("the followers to lose their suspicion", func() bool { return !b.Status().Suspect && !c.Status().Suspect })
	return g, a, b, c
}

func (g *group) ProposeInSync(_ context.Context, epoch uint32, version uint64, set []string) (replication.Assignment, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unreachable {
		return replication.Assignment{}, errors.New("no majority")
	}
	if a := &g.assignment; a.Epoch == epoch && a.Version == version {
		a.InSync, a.Version = set, version+1
	}
	return g.assignment, nil
}

func (g *group) setUnreachable(unreachable bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unreachable = unreachable
}

func (g *group) current() replication.Assignment {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assignment
}

// elect tells the nodes that run.
func (g *group) elect(master *node, inSync ...*node) {
	g.mu.Lock()
	g.assignment = replication.Assignment{Epoch: g.assignment.Epoch + 1, Master: master.name, MasterAddr: master.addr.String(), MinInSync: 2}
	for _, n := range inSync {
		g.assignment.InSync = append(g.assignment.InSync, n.name)
	}
	g.mu.Unlock()
	for _, n := range g.nodes {
		if n.journal != nil {
			n.Assign(g.current())
		}
	}
}

func (g *group) await(what string, done func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, n := range g.nodes {
				g.t.Logf("%s: %+v", n.name, n.Status())
			}
			g.t.Fatalf("waited %s for %s, with %+v", patience, what, g.current())
		}
	}
}

func (g *group) awaitInSync(names ...string) {
	g.t.Helper()
	g.await("the in-sync set", func() bool { return slices.Equal(g.current().InSync, names) })
}

func (g *group) awaitServing(n *node) {
	g.t.Helper()
	g.await(n.name+" to serve", func() bool {
		s := n.Status()
		return s.Serving && s.Problem == "" && s.Epoch == g.current().Epoch
	})
}

// awaitIdentical waits until all show the same log. The last checksum stands for every byte before it.
func (g *group) awaitIdentical(nodes ...*node) {
	g.t.Helper()
	g.await("identical logs", func() bool {
		want := nodes[0].journal.Store().Tail()
		return !slices.ContainsFunc(nodes, func(n *node) bool {
			_, visible := n.journal.Store().Extent()
			return n.journal.Store().Tail() != want || visible != want.Position
		})
	})
}

func (n *node) start() {
	t, log := n.group.t, zerolog.Nop()
	if testing.Verbose() {
		log = zerolog.New(os.Stderr).With().Str("test", t.Name()).Str("node", n.name).Logger()
	}
	n.Replica = hasync.New(hasync.Options{Group: "g", Node: n.name, Secret: secret, SyncFlush: true, Controller: n.group, Log: log})
	o := journal.Options{SyncFlush: true, Options: storage.Options{
		FS: n.disk, Dir: storeDir, SegmentSize: 16 << 10, ReserveSize: 1 << 10, CheckpointBytes: 6 << 10, Logger: log,
	}}
	n.Configure(&o)
	n.tree = supervise.NewTree(log)
	var err error
	n.journal, err = journal.Start(n.tree, o)
	require.NoError(t, err)
	loopback := netip.MustParseAddr("127.0.0.1")
	port, err := n.Listen(netip.AddrPortFrom(loopback, 0))
	require.NoError(t, err)
	n.addr = netip.AddrPortFrom(loopback, port)
	n.Start(n.journal, hasync.Hooks{RoleChanged: func(replication.Status) {}})
}

// kill cuts the power.
func (n *node) kill() {
	if n.journal == nil {
		return
	}
	n.disk.CutPower()
	n.Close()
	n.Halt()
	_ = n.journal.Close() // it cannot save anything
	n.tree.Close()
	n.journal, n.disk = nil, n.disk.Reboot()
}

func (n *node) rejoin() {
	n.kill()
	n.start()
	n.Assign(n.group.current())
}

type receipt struct {
	offset int64
	err    error
}

func post(j *journal.Journal, body string) <-chan receipt {
	done := make(chan receipt, 1)
	topic := j.Store().Topics.Named("t")
	if topic == nil {
		done <- receipt{err: errors.New("no topic")}
		return done
	}
	entries := topic.AppendMessage(nil, record.Message{Body: []byte(body)})
	j.Append(&messages.Append{Entries: entries, Done: func(err error) { done <- receipt{entry.Entry(entries).Record().QueueOffset(), err} }})
	return done
}

func (n *node) send(bodies ...string) {
	n.group.t.Helper()
	for _, body := range bodies {
		require.NoError(n.group.t, (<-post(n.journal, body)).err)
	}
}

// read returns what consumers can see, from the first offset that has not expired.
func (n *node) read() (bodies []string, err error) {
	store := n.journal.Store()
	topic := store.Topics.Named("t")
	if topic == nil {
		return nil, nil
	}
	q, err := store.Queue(topic.ID, 0)
	for offset := q.Min; err == nil && offset < q.Next; offset++ {
		var message record.Record
		if message, err = q.MessageAt(offset); err == nil {
			bodies = append(bodies, string(message.Body()))
		}
	}
	return bodies, err
}

func (n *node) bodies() []string {
	n.group.t.Helper()
	bodies, err := n.read()
	require.NoError(n.group.t, err)
	return bodies
}

// holdSyncs keeps a node's log from reaching its disk.
func (n *node) holdSyncs() (release func()) {
	released := make(chan struct{})
	n.disk.Intercept(func(op faultdisk.Op) error {
		if faultdisk.On(faultdisk.Sync, "commitlog")(op) {
			<-released
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	n.group.t.Cleanup(release)
	return release
}

// flip spoils the stored message that has a body.
func (n *node) flip(body string) {
	t := n.group.t
	names, err := n.disk.List(storeDir + "/commitlog")
	require.NoError(t, err)
	for _, name := range names {
		path := storeDir + "/commitlog/" + name
		data, err := disk.ReadFile(n.disk, path)
		require.NoError(t, err)
		if at := bytes.Index(data, []byte(body)); at >= 0 {
			file, err := n.disk.Open(path)
			require.NoError(t, err)
			require.NoError(t, errors.Join(file.WriteAt(int64(at), []byte{^data[at]}), file.Sync(), file.Close()))
			return
		}
	}
	t.Fatalf("no segment holds %q", body)
}

func (n *node) repair() {
	report, err := storage.Repair(n.disk, storeDir, func(_, _ int64) {})
	require.NoError(n.group.t, err)
	require.NotEmpty(n.group.t, report.Damage)
}
