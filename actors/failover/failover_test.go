package failover

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/apogee-mq/apogee/actors/supervise"
	"github.com/apogee-mq/apogee/cluster/controller"
	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/netio/porttest"
	"github.com/apogee-mq/apogee/netio/relay"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// fakeReplica takes any role at once.
type fakeReplica struct {
	mu         sync.Mutex
	node       string
	assignment replication.Assignment
	suspect    bool
	target     relay.Target
	changed    chan struct{}
	slowYields atomic.Int32 // how many more fail
}

func (r *fakeReplica) Assign(a replication.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assignment, r.suspect = a, r.suspect && a.Master != r.node
}

func (r *fakeReplica) Status() replication.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return replication.Status{Epoch: r.assignment.Epoch, Serving: r.assignment.Master == r.node, Suspect: r.suspect, Blank: r.suspect}
}

func (r *fakeReplica) Changed() <-chan struct{} { return r.changed }

func (r *fakeReplica) Yield(context.Context) (func(), error) {
	if r.slowYields.Add(-1) >= 0 {
		return nil, context.DeadlineExceeded
	}
	return func() {}, nil
}

func (r *fakeReplica) point(target relay.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

func (r *fakeReplica) look() (replication.Assignment, relay.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.assignment, r.target
}

// peer is a member of the controller and a node, on real sockets and files.
type peer struct {
	*Node
	t         *testing.T
	name, dir string
	secret    string
	replica   *fakeReplica
	stop      func()
}

func newPeer(t *testing.T) *peer {
	return &peer{t: t, name: porttest.Addr(t), dir: t.TempDir(), secret: "shared"}
}

func names(peers ...*peer) (all []string) {
	for _, p := range peers {
		all = append(all, p.name)
	}
	slices.Sort(all)
	return all
}

func (p *peer) start(suspect bool, peers []*peer) {
	network := controller.Network{Local: netip.MustParseAddr("127.0.0.1"), Secret: p.secret}
	member, err := controller.Start(controller.Config{Network: network, Self: p.name, Peers: names(peers...), Dir: p.dir, Log: zerolog.Nop()})
	require.NoError(p.t, err)
	tree := supervise.NewTree(zerolog.Nop())
	p.replica = &fakeReplica{node: p.name, suspect: suspect}
	p.Node = Start(tree, Config{
		Network: network, Peers: names(peers...), Identity: controller.Report{Node: p.name, NameServer: p.name, Group: "g", MinInSync: 2},
		Replica: p.replica, Point: p.replica.point, NameServers: func([]string) bool { return true }, Log: zerolog.Nop(),
	})
	node := p.Node
	p.stop = sync.OnceFunc(func() {
		node.Close()
		tree.Close()
		assert.NoError(p.t, member.Close())
	})
	p.t.Cleanup(p.stop)
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 30*time.Second, 20*time.Millisecond)
}

// awaitMaster waits until one of the peers serves and the others forward to it. It returns the master first.
func awaitMaster(t *testing.T, peers ...*peer) (ordered []*peer) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		a, _ := peers[0].replica.look()
		at := slices.IndexFunc(peers, func(p *peer) bool { return p.name == a.Master })
		require.GreaterOrEqual(t, at, 0, "the master is %q", a.Master)
		ordered = slices.Concat(peers[at:], peers[:at])
		want := relay.Target{Mode: relay.Local}
		for _, p := range ordered {
			_, target := p.replica.look()
			require.Equal(t, want, target)
			want = relay.Target{Mode: relay.Forward, Master: a.Master, Epoch: a.Epoch}
		}
	})
	return ordered
}

// catchUp puts the peers, the master first, in the in-sync set.
func catchUp(t *testing.T, peers ...*peer) {
	t.Helper()
	for _, p := range peers {
		p.replica.mu.Lock()
		p.replica.suspect = false
		p.replica.mu.Unlock()
	}
	eventually(t, func(c *assert.CollectT) {
		a, _ := peers[0].replica.look()
		a, err := peers[0].ProposeInSync(t.Context(), a.Epoch, a.Version, names(peers...))
		require.NoError(c, err)
		require.Equal(c, names(peers...), a.InSync)
	})
}

func startThree(t *testing.T) []*peer {
	peers := []*peer{newPeer(t), newPeer(t), newPeer(t)}
	for _, p := range peers {
		p.start(true, peers)
	}
	peers = awaitMaster(t, peers...)
	catchUp(t, peers...)
	return peers
}

func awaitRefusal(t *testing.T, p *peer, cause string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		_, target := p.replica.look()
		require.Equal(t, relay.Refuse, target.Mode)
		require.Contains(t, target.Cause, cause)
	})
}

func TestMajorityElectsAndAMinorityRefuses(t *testing.T) {
	t.Parallel()
	peers := startThree(t)
	before, _ := peers[0].replica.look()
	peers[0].stop()
	left := awaitMaster(t, peers[1:]...)
	var after replication.Assignment
	eventually(t, func(c *assert.CollectT) { // the controller may be between leaders
		var err error
		after, err = left[1].ProposeInSync(t.Context(), before.Epoch, before.Version, names(peers...))
		require.NoError(c, err)
	})
	require.Greater(t, after.Epoch, before.Epoch)
	require.Equal(t, names(left...), after.InSync, "a stale proposal must change nothing")

	left[1].stop()
	awaitRefusal(t, left[0], "no majority")
	peers[0].start(false, peers)
	require.Same(t, left[0], awaitMaster(t, peers[0], left[0])[0])
}

func TestStoppingMasterRepeatsATransferThatFailed(t *testing.T) {
	t.Parallel()
	master := startThree(t)[0]
	master.replica.slowYields.Store(1)
	master.Leave()
	require.Negative(t, master.replica.slowYields.Load())
}

func TestWipedPeerHasNoVoteUntilALeaderAdmitsIt(t *testing.T) {
	t.Parallel()
	peers := startThree(t)
	peers[0].stop()
	peers[1].stop()
	require.NoError(t, os.RemoveAll(peers[0].dir))
	peers[0].start(true, peers)
	awaitRefusal(t, peers[2], "")
	awaitRefusal(t, peers[0], "")

	peers[1].start(false, peers)
	ordered := awaitMaster(t, peers...)
	require.NotSame(t, peers[0], ordered[0])
	catchUp(t, ordered...)
	eventually(t, func(c *assert.CollectT) { // with its new vote, the controller survives the loss of another
		status, err := peers[0].client.Status(t.Context(), peers[0].name)
		require.NoError(c, err)
		require.NotEmpty(c, status.Groups[0].Master)
	})
	ordered[0].stop()
	awaitMaster(t, ordered[1:]...)
}

func TestNodeIsReplacedAtAnotherAddress(t *testing.T) {
	t.Parallel()
	peers := startThree(t)
	require.ErrorContains(t, peers[0].Remove(t.Context(), peers[2].name), "is running")
	dead := peers[2]
	dead.stop()
	peers[2] = newPeer(t)
	peers[2].start(true, peers)
	catchUp(t, awaitMaster(t, peers...)...)
	eventually(t, func(c *assert.CollectT) { require.NoError(c, peers[1].Remove(t.Context(), dead.name)) })
	eventually(t, func(c *assert.CollectT) {
		status, err := peers[2].Status(t.Context())
		require.NoError(c, err)
		require.Equal(c, names(peers...), status.Peers)
		require.Len(c, status.Groups[0].Replicas, 3)
	})
	peers[0].stop()
	awaitMaster(t, peers[1:]...)
}

func TestPeerWithAnotherSecretIsKeptOut(t *testing.T) {
	t.Parallel()
	peers := []*peer{newPeer(t), newPeer(t), newPeer(t)}
	peers[2].secret = "other"
	for _, p := range peers {
		p.start(true, peers)
	}
	awaitRefusal(t, peers[0], "different cluster secret")
}

func TestStrayBytesAndIdleStrangersDoNoHarm(t *testing.T) {
	t.Parallel()
	peers := startThree(t)
	for _, p := range peers {
		name := netip.MustParseAddrPort(p.name)
		for i := range 150 {
			conn, err := net.Dial("tcp", netip.AddrPortFrom(name.Addr(), name.Port()+controller.PortDistance).String())
			require.NoError(t, err)
			defer conn.Close()
			if i%10 == 0 {
				_, _ = conn.Write([]byte("GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: a stray one\r\n\r\n"))
			}
		}
	}
	eventually(t, func(c *assert.CollectT) {
		_, err := peers[0].Transfer(t.Context(), peers[2].name)
		require.NoError(c, err)
	})
	require.Same(t, peers[2], awaitMaster(t, peers...)[0])
	_, err := peers[0].Transfer(t.Context(), "")
	require.ErrorIs(t, err, ErrNotMaster)
}

func TestReplicaStaysIdleRatherThanRiskItsLog(t *testing.T) {
	group := controller.Group{Revision: 1, MasterBoot: 7, Epoch: 3, Master: "a"}
	for _, c := range []struct {
		why, node, want string
		boot            uint64
		status          replication.Status
	}{
		{"elected", "a", "a", 7, replication.Status{}},
		{"restarted since its election", "a", "", 8, replication.Status{}},
		{"damaged since its election", "a", "", 7, replication.Status{Suspect: true}},
		{"following", "b", "a", 1, replication.Status{LogEpoch: 3}},
		{"told of an epoch before its log's", "b", "", 1, replication.Status{LogEpoch: 4}},
	} {
		s := standing{identity: controller.Report{Node: c.node, Boot: c.boot}}
		s.hear("follower", controller.View{Group: group})
		require.Empty(t, s.assignment(c.status).Master, "only the leader is believed")
		s.hear("leader", controller.View{Leading: true, Group: group})
		require.Equal(t, c.want, s.assignment(c.status).Master, c.why)
	}
}
