package hasync_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/cluster/replication"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

func numbered(prefix string, n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, fmt.Sprintf("%s-%03d-%s", prefix, i, strings.Repeat("x", 500)))
	}
	return bodies
}

func TestNothingIsVisibleOrAcknowledgedBeforeEveryMemberHasSyncedIt(t *testing.T) {
	g, a, b, c := runningGroup(t, 1)
	g.setUnreachable(true)
	release := c.holdSyncs()
	before := a.journal.Store().Tail().Position
	done := post(a.journal, "one")
	g.await("the others' disks", func() bool { return a.Status().End > before && b.Status().End == a.Status().End })
	require.Empty(t, done)
	require.Empty(t, a.bodies())
	require.Empty(t, b.bodies())
	release()
	require.NoError(t, (<-done).err)
	g.awaitIdentical(a, b, c)
	require.Equal(t, []string{"one"}, c.bodies())
	require.ErrorContains(t, (<-post(b.journal, "two")).err, "slave")
}

func TestFollowersGetABatchWhileTheMasterStillSyncsIt(t *testing.T) {
	g, a, b, _ := runningGroup(t, 2)
	release := a.holdSyncs()
	done := post(a.journal, "one")
	g.await("the follower to overtake the master's disk", func() bool { return b.Status().End > a.Status().End })
	require.Empty(t, done)
	release()
	require.NoError(t, (<-done).err)
}

func TestStalledFollowerIsDroppedOnlyThroughTheController(t *testing.T) {
	g, a, _, c := runningGroup(t, 3)
	g.setUnreachable(true)
	c.kill()
	require.ErrorContains(t, (<-post(a.journal, "in doubt")).err, "has not removed it from the in-sync set: no majority")
	require.ErrorContains(t, (<-post(a.journal, "refused")).err, "replica c does not answer")
	g.setUnreachable(false)
	g.awaitInSync("a", "b")
	g.awaitServing(a)
	a.send("later")
	c.rejoin()
	g.awaitInSync("a", "b", "c")
	g.awaitIdentical(a, c)
	require.Equal(t, []string{"in doubt", "later"}, c.bodies())
}

func TestOldMasterDropsItsUncommittedTailForGood(t *testing.T) {
	g, a, b, c := runningGroup(t, 4)
	a.send("kept")
	b.kill()
	c.kill()
	for _, body := range numbered("lost", 40) { // enough for new segments, and for a checkpoint if one were allowed
		end := a.Status().End
		post(a.journal, body)
		g.await("the write", func() bool { return a.Status().End > end || a.Status().Problem != "" })
	}
	a.kill()
	a.start()
	require.Subset(t, []string{"kept"}, a.bodies())
	b.start()
	c.start()
	g.elect(b, b, c)
	g.awaitServing(b)
	b.send("new")
	g.awaitIdentical(a, b, c)
	a.rejoin()
	g.awaitIdentical(a, b)
	require.Equal(t, []string{"kept", "new"}, a.bodies())
}

func TestDeposedMasterNeverAcknowledgesWhatOnlyItHas(t *testing.T) {
	g, a, b, c := runningGroup(t, 5)
	g.setUnreachable(true)
	next := g.current()
	next.Epoch, next.Version, next.Master = next.Epoch+1, 0, ""
	b.Assign(next)
	c.Assign(next)
	g.await("the followers to leave", func() bool { return b.Status().Role == replication.Idle && c.Status().Role == replication.Idle })
	end := a.Status().End
	done := post(a.journal, "lost")
	g.await("the write", func() bool { return a.Status().End > end })
	g.elect(b, b, c)
	require.Error(t, (<-done).err)
	g.awaitServing(b)
	g.awaitIdentical(a, b, c)
	require.Empty(t, a.bodies())
}

func TestAnEpochIsLedOnlyOnce(t *testing.T) {
	g, a, b, c := runningGroup(t, 6)
	a.send("one")
	require.NoError(t, a.tree.Crash("hasync"))
	g.await("the master to ask for an election", func() bool { return a.Status().NeedsEpoch })
	require.Error(t, (<-post(a.journal, "refused")).err)
	a.rejoin()
	g.await("the same after a restart", func() bool { return a.Status().NeedsEpoch })
	g.elect(a, a, b, c)
	g.awaitServing(a)
	a.send("two")
	require.Equal(t, []string{"one", "two"}, a.bodies())
}

func TestYieldLeavesEveryMemberWithTheWholeLog(t *testing.T) {
	g, a, b, c := runningGroup(t, 7)
	var receipts []<-chan receipt
	for _, body := range numbered("m", 50) {
		receipts = append(receipts, post(a.journal, body))
	}
	resume, err := a.Yield(t.Context())
	require.NoError(t, err)
	require.Equal(t, a.journal.Store().Tail().Position, b.Status().End)
	require.ErrorContains(t, (<-post(a.journal, "refused")).err, "handing over")
	resume()
	a.send("resumed")
	stored := 1
	for _, done := range receipts {
		if (<-done).err == nil {
			stored++
		}
	}
	g.elect(b, a, b, c)
	g.awaitServing(b)
	require.Len(t, b.bodies(), stored)
}

// outrun has the master expire the start of its log.
func outrun(t *testing.T, master *node) {
	master.send(numbered("old", 70)...)
	require.NoError(t, master.journal.Checkpoint())
	require.NoError(t, master.journal.Checkpoint())
	require.NoError(t, master.journal.Store().Expire(20<<10))
	start, _ := master.journal.Store().Extent()
	require.Positive(t, start)
}

func TestOutrunReplicaGetsASnapshotWhereverItsPowerFails(t *testing.T) {
	g, a, _, c := runningGroup(t, 8)
	a.send("first")
	c.kill()
	outrun(t, a)
	cuts := 0
	for nth := 1; ; nth += 2 {
		c.start()
		happened := c.disk.FailAt(nth, faultdisk.Op.Changes, faultdisk.ErrPowerOff)
		c.Assign(g.current())
		g.await("the cut or the end", func() bool { return happened() || c.Status().End >= a.Status().End && !c.Status().Suspect })
		if !happened() {
			break
		}
		cuts++
		c.kill()
	}
	require.Greater(t, cuts, 10)
	c.rejoin()
	g.awaitIdentical(a, c)
	require.Equal(t, a.bodies(), c.bodies())
	g.awaitInSync("a", "b", "c")
	g.elect(c, a, c)
	g.awaitServing(c)
	c.send("last")
	require.EqualValues(t, 72, c.journal.Store().Topics.Queue(c.journal.Store().Topics.Named("t").ID, 0).Next)
}

func TestFollowerExpiresOnlyWhatItsMasterHas(t *testing.T) {
	g, a, b, _ := runningGroup(t, 9)
	outrun(t, a)
	want, _ := a.journal.Store().Extent()
	g.await("the follower's expiry", func() bool {
		require.NoError(t, b.journal.Checkpoint())
		require.NoError(t, b.journal.Store().Expire(1<<40))
		start, _ := b.journal.Store().Extent()
		require.LessOrEqual(t, start, want)
		return start == want
	})
}

func TestDamageIsRepairedFromAnotherReplica(t *testing.T) {
	g, a, b, c := runningGroup(t, 10)
	want := numbered("m", 40)
	a.send(want...)
	g.awaitIdentical(a, b, c)
	for _, n := range []*node{a, b} {
		n.flip("m-003")
		n.flip("m-005")
		_, err := n.read()
		require.ErrorContains(t, err, "damaged")
		n.journal.Store().NoteDamage(err)
		g.await("the repair", func() bool {
			bodies, _ := n.read()
			return slices.Equal(want, bodies)
		})
	}
}

func TestReplicaWithADamagedTailIsSuspectUntilItHasCaughtUp(t *testing.T) {
	g, a, b, c := runningGroup(t, 11)
	a.send("first one", "second one", "third one")
	a.kill()
	a.flip("second one")
	for range 2 {
		a.kill()
		a.start()
		require.True(t, a.Status().Suspect)
	}
	g.elect(b, b, c)
	g.await("the suspicion to end", func() bool { return !a.Status().Suspect })
	g.awaitServing(b)
	g.awaitIdentical(a, b)
	require.Equal(t, []string{"first one", "second one", "third one"}, a.bodies())
}

func TestStrangersNeverCountAsReplicas(t *testing.T) {
	g, a, b, _ := newGroup(t, 12)
	a.Assign(replication.Assignment{Epoch: 1, Master: "a", InSync: []string{"a", "b"}, MinInSync: 2})
	g.await("the role", func() bool { return a.Status().Role == replication.Master })
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", a.addr.String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	stray := dial()
	_, err := stray.Write(bytes.Repeat([]byte{0, 0, 0, 0, 0x7f, 0xff, 0xff, 0xff}, 5)) // progress, as RocketMQ's slaves report it
	require.NoError(t, err)
	reply, _ := io.ReadAll(stray)
	require.Empty(t, reply)

	_, err = replication.Open(dial(), replication.Dialer, "another secret")
	require.ErrorIs(t, err, replication.ErrWrongSecret)

	conn, err := replication.Open(dial(), replication.Dialer, secret)
	require.NoError(t, err)
	history, _ := b.journal.Store().History()
	require.NoError(t, conn.Say(replication.Hello{Group: "g", Node: "b", Epoch: 1, Log: replication.Log{ID: a.Status().LogID, History: history}}))
	require.NoError(t, conn.Send(replication.Head{Kind: replication.Ack, Position: 1 << 40}, nil))
	_, _ = io.ReadAll(conn)
	require.False(t, a.Status().Serving, "an acknowledgement of bytes that were never sent")

	for range replication.MaxStrangers + 5 {
		dial()
	}
	b.Assign(replication.Assignment{Epoch: 1, Master: "a", MasterAddr: a.addr.String()})
	g.await("a real follower to get past idle connections", func() bool { return a.Status().Serving })
}

func TestPowerLossesAndElectionsUnderLoadLoseNothing(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g, master, _, _ := runningGroup(t, 100+seed)
			random := rand.New(rand.NewPCG(seed, 0))
			var mu sync.Mutex
			acknowledged := map[string]int64{}
			var serial, count atomic.Int64
			for range 8 {
				var senders sync.WaitGroup
				var stop atomic.Bool
				j, goal := master.journal, count.Load()+int64(5+random.IntN(40))
				for range 4 {
					senders.Go(func() {
						for !stop.Load() {
							body := fmt.Sprint(serial.Add(1), strings.Repeat(".", 300))
							done := <-post(j, body)
							if done.err != nil {
								return
							}
							mu.Lock()
							acknowledged[body] = done.offset
							mu.Unlock()
							count.Add(1)
						}
					})
				}
				g.await("sends", func() bool { return count.Load() >= goal })
				victims := slices.DeleteFunc(slices.Clone(g.nodes), func(*node) bool { return random.IntN(2) == 0 })
				for _, n := range victims {
					n.disk.CutPower()
				}
				stop.Store(true)
				for _, n := range victims {
					n.rejoin()
				}
				inSync := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !slices.Contains(g.current().InSync, n.name) })
				master = inSync[random.IntN(len(inSync))]
				require.False(t, master.Status().Suspect, "a power loss is no damage")
				g.elect(master, inSync...)
				senders.Wait()
				g.awaitServing(master)
			}
			g.awaitIdentical(g.nodes...)
			for _, n := range g.nodes {
				bodies := n.bodies()
				for body, offset := range acknowledged {
					require.Greater(t, int64(len(bodies)), offset)
					require.Equal(t, body, bodies[offset], "offset %d on %s", offset, n.name)
				}
			}
		})
	}
}
