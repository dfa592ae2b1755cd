package daemon_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogee-mq/apogee/actors/daemon/daemontest"
	"github.com/apogee-mq/apogee/messages/remoting"
	"github.com/apogee-mq/apogee/storage/disk/faultdisk"
)

const (
	ledgerTopic   = "ledger"
	ledgerWriters = 4
)

// ledger sends from several writers, two to a queue, and remembers what was acknowledged. It never repeats a send.
type ledger struct {
	rig     *daemontest.Rig
	stopped atomic.Bool
	writers sync.WaitGroup
	sent    [ledgerWriters]int

	mu       sync.Mutex
	acked    map[string]int64 // offsets by body
	refusals []error
}

func newLedger(rig *daemontest.Rig) *ledger {
	rig.NewTopic(ledgerTopic, ledgerWriters/2)
	return &ledger{rig: rig, acked: map[string]int64{}}
}

func (l *ledger) start() {
	l.stopped.Store(false)
	for writer := range ledgerWriters {
		l.writers.Go(func() {
			for !l.stopped.Load() {
				if l.send(writer) != nil {
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
}

func (l *ledger) send(writer int) error {
	l.sent[writer]++
	body := fmt.Sprint(writer, l.sent[writer], " ", strings.Repeat("x", l.sent[writer]*37%1500))
	response, err := l.rig.Call(daemontest.SendRequest(ledgerTopic, writer/2, body))
	if err == nil {
		err = response.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.refusals = append(l.refusals, err)
		return err
	}
	fields := response.Fields.Reader()
	l.acked[body] = fields.Int64("queueOffset")
	return nil
}

func (l *ledger) counts() (acked, refused int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acked), len(l.refusals)
}

func (l *ledger) awaitMore(n int) {
	before, _ := l.counts()
	l.rig.Await("sends to be acknowledged", func() bool { acked, _ := l.counts(); return acked >= before+n })
}

func (l *ledger) stop() {
	l.stopped.Store(true)
	l.writers.Wait()
}

// audit checks that all that was acknowledged is there, once, in order, at the offset that its producer was told.
func (l *ledger) audit() error {
	for _, refusal := range l.refusals {
		if refused, ok := errors.AsType[*remoting.Error](refusal); !ok || refused.Status != remoting.ServiceNotAvailable {
			return fmt.Errorf("a send got no answer that clients retry: %w", refusal)
		}
	}
	found, last := 0, [ledgerWriters]int{}
	for queue := range ledgerWriters / 2 {
		for offset, r := range l.rig.ReadQueue(ledgerTopic, queue) {
			var writer, sequence int
			if _, err := fmt.Sscan(string(r.Body()), &writer, &sequence); err != nil || sequence <= last[writer] || r.QueueOffset() != int64(offset) {
				return fmt.Errorf("queue %d, offset %d: %.20q is doubled or out of place", queue, offset, r.Body())
			}
			last[writer] = sequence
			if told, ok := l.acked[string(r.Body())]; ok && told == int64(offset) {
				found++
			}
		}
	}
	if found < len(l.acked) {
		return fmt.Errorf("%d of %d acknowledged messages are lost", len(l.acked)-found, len(l.acked))
	}
	return nil
}

func TestWhatWasAcknowledgedSurvivesFaultsCrashesAndPowerLoss(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			rig, random := daemontest.Start(t, seed), rand.New(rand.NewPCG(seed, 0))
			l := newLedger(rig)
			defer l.stop()
			for round := range 5 {
				l.start()
				fault := []error{syscall.EIO, syscall.ENOSPC}[random.IntN(2)]
				rig.Await("the fault", rig.Disk.FailAt(1+random.IntN(60), faultdisk.Op.Changes, fault))
				l.awaitMore(10)
				rig.Crash([]string{"commitlog", "flush", "dispatch", "checkpoint"}[random.IntN(4)])
				l.awaitMore(10)

				name := fmt.Sprint("made", round)
				cursor := []any{"consumerGroup", name, "topic", name, "queueId", 0, "commitOffset", 1}
				rig.NewTopic(name, 1)
				rig.NewGroup(name)
				rig.Do(daemontest.SendRequest(name, 0, "first"))
				rig.Do(daemontest.Request(remoting.UpdateConsumerOffset, cursor...))

				rig.Await("the power cut", rig.Disk.FailAt(1+random.IntN(30), faultdisk.Op.Changes, faultdisk.ErrPowerOff))
				l.stop()
				rig.PowerLoss()
				require.NoError(t, l.audit())
				require.Len(t, rig.ReadQueue(name, 0), 1)
				require.Equal(t, "1", string(rig.Do(daemontest.Request(remoting.QueryConsumerOffset, cursor...)).Fields.Get("offset")))
			}
		})
	}
}

func TestAuditNoticesWhenSyncsAreIgnored(t *testing.T) {
	t.Parallel()
	rig := daemontest.Start(t, 0)
	l := newLedger(rig)
	rig.Restart() // so that no checkpoint is under way
	rig.Disk.IgnoreSyncs()
	rig.Disk.KeepOnlySynced()
	require.NoError(t, l.send(0))
	rig.PowerLoss()
	require.ErrorContains(t, l.audit(), "1 of 1 acknowledged messages are lost")
}
