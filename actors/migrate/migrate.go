// Package migrate turns the store of a stopped RocketMQ broker into one of Apogee's.
//
// It reads the log once, in order. Messages go straight into the new store. Parked ones wait in a file until the
// rest of the log has shown what became of them, so memory grows with what is in doubt and not with the store.
package migrate

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/apogee-mq/apogee/actors/catalog"
	"github.com/apogee-mq/apogee/actors/settings"
	"github.com/apogee-mq/apogee/messages/record"
	"github.com/apogee-mq/apogee/storage"
	"github.com/apogee-mq/apogee/storage/disk"
	"github.com/apogee-mq/apogee/storage/rocketmq"
	"github.com/apogee-mq/apogee/storage/spool"
)

// Options say what to import, and for which broker.
type Options struct {
	From     string
	LogDirs  []string // if the commit log is not in From
	Config   *settings.Config
	Progress storage.Progress
}

// errAgain means that a topic was deleted and made again, which only the log showed, after its old messages were taken.
var errAgain = errors.New("the log must be read again")

// Import makes the store of the configured broker. It is there whole, or not at all.
func Import(ctx context.Context, o Options) (Report, error) {
	for _, dir := range append([]string{o.From}, o.LogDirs...) {
		if err := storage.CheckApart(dir, o.Config.StorePathRootDir); err != nil {
			return Report{}, err
		}
	}
	source, err := rocketmq.Open(o.From, o.LogDirs...)
	if err != nil {
		return Report{}, err
	}
	defer source.Close()
	store := storage.Options{
		FS: disk.OS{}, Dir: o.Config.StorePathRootDir, SegmentSize: o.Config.MappedFileSizeCommitLog,
		ReserveSize: o.Config.DiskReserve, CheckpointBytes: storage.DefaultCheckpointBytes,
	}
	restarts := map[queueName]int64{}
	for {
		m := &migration{
			Options: o, ctx: ctx, source: source, restarts: restarts, topics: map[string]*topic{}, groups: map[string]bool{},
			timers: newTimers(), transactions: newTransactions(source), pops: map[delivery]popState{},
		}
		if err := storage.Load(store, m.run); !errors.Is(err, errAgain) {
			return m.report(), err
		}
	}
}

// migration is one reading of the source.
type migration struct {
	Options
	ctx    context.Context
	source *rocketmq.Store
	store  *storage.Loader
	counts Report
	left   leftOut

	declared bool
	topics   map[string]*topic // by their names in the source
	groups   map[string]bool
	// restarts are the positions at which queues went back to offset 0. They outlive a reading.
	restarts    map[queueName]int64
	stale       bool
	lostRecords int64 // at most, so far

	waiting      *spool.Spool
	timers       timers
	transactions transactions
	pops         map[delivery]popState
}

func (m *migration) run(store *storage.Loader) (err error) {
	m.store = store
	if m.waiting, err = spool.New(m.Config.StorePathRootDir); err != nil {
		return err
	}
	defer m.waiting.Close()
	if err := m.source.Scan(m); err != nil {
		return err
	}
	if m.stale {
		return errAgain
	}
	if err := m.declare(time.Now().UnixMilli()); err != nil {
		return err
	}
	m.endQueues()
	if err := store.Flush(); err != nil {
		return err
	}
	store.Reach(time.Now().UnixMilli())
	if err := m.waiting.Each(m.unpark); err != nil {
		return err
	}
	if err := m.commitOffsets(); err != nil {
		return err
	}
	return errors.Join(m.restorePops(), m.interrupted())
}

func (m *migration) interrupted() error {
	if err := context.Cause(m.ctx); err != nil {
		return err
	}
	return m.store.Err()
}

// Progress implements [rocketmq.Visitor].
func (m *migration) Progress(done, total int64) error {
	m.Options.Progress(done, total)
	return m.interrupted()
}

// Gap implements [rocketmq.Visitor].
func (m *migration) Gap(gap rocketmq.Gap) {
	const smallestRecord = 91
	m.lostRecords += gap.Size/smallestRecord + 1
	switch {
	case !gap.AtEnd:
		m.left.note("%d damaged or missing bytes from byte %d of %s", gap.Size, gap.Byte, gap.File)
	case m.source.Unclean:
		m.left.note("an unfinished write at byte %d of %s, where the log ends", gap.Byte, gap.File)
	default:
		m.left.note("the damaged or missing end of the log, from byte %d of %s", gap.Byte, gap.File)
	}
}

// Record implements [rocketmq.Visitor].
func (m *migration) Record(r record.Record) error {
	if err := m.declare(r.StoreTime()); err != nil {
		return err
	}
	if t := m.topics[string(r.Topic())]; t != nil {
		m.noteFired(r)
		if t.oldName == catalog.AbandonedTransactionsTopic {
			m.noteAbandoned(r)
		}
		m.takeMessage(t, r)
		return nil
	}
	switch name := r.Topic(); {
	case string(name) == rocketmq.DelayTopic:
		m.parkDelayed(r)
	case string(name) == rocketmq.TimerTopic:
		m.parkTimer(r)
	case string(name) == rocketmq.HalfTopic:
		m.parkHalf(r)
	case string(name) == rocketmq.DecisionTopic:
		m.noteDecisions(r)
	case string(name) == rocketmq.RocksDBHalfTopic:
		m.left.count("half message", "whose outcome only RocksDB knows (transRocksDBEnable); any that are undecided will not be checked", "")
	case isReviveTopic(name):
		m.noteRevive(r)
	default:
		m.left.count("message", "of a topic that was deleted or is left out:", string(name))
	}
	return nil
}

func isReviveTopic(name []byte) bool {
	return bytes.HasPrefix(name, []byte(rocketmq.ReviveTopicPrefix))
}

func (m *migration) unpark(r record.Record) error {
	if string(r.Topic()) == rocketmq.HalfTopic {
		return errors.Join(m.unparkHalf(r), m.interrupted())
	}
	m.unparkTimer(r)
	return m.interrupted()
}

// adopted is a record's message as this broker would have stored it. Positions in the old log mean nothing here.
func (m *migration) adopted(r record.Record, t *topic) record.Message {
	message := r.Message()
	message.Topic, message.PreparedPosition = t.name, 0
	if m.Config.ListenPort != 0 {
		message.StoreHost = netip.AddrPortFrom(m.Config.BrokerIP1, uint16(m.Config.ListenPort))
	}
	return message
}
