package rocketmq

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/apogee-mq/apogee/messages/remoting"
)

const (
	topicsFile = "config/topics.json"
	// backupSuffix marks a table's last version, which the broker falls back on too.
	backupSuffix = ".bak"
)

// Tables are what the broker keeps beside its log.
type Tables struct {
	Topics map[string]remoting.TopicConfig
	Groups map[string]remoting.GroupConfig
	// Forbidden has the permission bits that a group lacks, by group and topic.
	Forbidden map[string]map[string]int32
	// Offsets are by "topic@group" and queue.
	Offsets map[string]map[int32]int64
	// Modes are by topic and group.
	Modes map[string]map[string]ConsumeMode
	// DelayOffsets are how far each delay level, from 1, has been delivered.
	DelayOffsets map[int32]int64
	Wheel        Wheel
	// HasLightQueues means that the broker has run with enableLmq.
	HasLightQueues bool
}

// ConsumeMode is what mqadmin setConsumeMode has set.
type ConsumeMode struct {
	Mode  string `json:"mode"`
	Share int32  `json:"popShareQueueNum"`
}

// Wheel is how far the timer wheel had got.
type Wheel struct {
	Enqueued   int64 // the timers below this offset of its topic were taken in
	FiredBelow int64 // and those of them whose slot is before this time were fired
}

func (s *Store) readTables() error {
	var topics remoting.TopicConfigs
	var offsets struct{ OffsetTable map[string]map[int32]int64 }
	var delays struct{ OffsetTable map[int32]int64 }
	var modes struct {
		MessageRequestModeMap map[string]map[string]ConsumeMode
	}
	var static struct{ TopicQueueMappingInfoMap map[string]json.RawMessage }
	err := errors.Join(
		readTable(s, topicsFile, &topics), readTable(s, s.offsetsFile(), &offsets), readTable(s, "config/delayOffset.json", &delays),
		readTable(s, "config/messageRequestMode.json", &modes), readTable(s, "config/topicQueueMapping.json", &static), s.readGroups(), s.readWheel(),
	)
	s.Topics, s.Offsets, s.DelayOffsets, s.Modes = topics.Table, offsets.OffsetTable, delays.OffsetTable, modes.MessageRequestModeMap
	for _, name := range slices.Sorted(maps.Keys(static.TopicQueueMappingInfoMap)) {
		s.Unread = append(s.Unread, fmt.Sprintf("the mapping of static topic %s: it becomes a plain topic with this broker's own queues and offsets", name))
	}
	if err == nil && len(s.Topics) == 0 {
		err = fmt.Errorf("%s lists no topics, not even the built-in ones; restore it from a backup", s.path(topicsFile))
	}
	return err
}

// offsetsFile chooses between two, since a broker with enableLmq keeps all its offsets in a file of another name.
func (s *Store) offsetsFile() string {
	used, other := "config/consumerOffset.json", "config/lmqConsumerOffset.json"
	light, err := os.Stat(s.path(other))
	if s.HasLightQueues = err == nil; !s.HasLightQueues {
		return used
	}
	plain, err := os.Stat(s.path(used))
	if err != nil {
		return other
	}
	if light.ModTime().After(plain.ModTime()) {
		used, other = other, used
	}
	s.Unread = append(s.Unread, fmt.Sprintf("the offsets in %s, which is older than %s", other, used))
	return used
}

// readGroups gives the usual values to the settings that an older broker does not write.
func (s *Store) readGroups() error {
	var table struct {
		SubscriptionGroupTable map[string]json.RawMessage
		ForbiddenTable         map[string]map[string]int32
	}
	const name = "config/subscriptionGroup.json"
	if err := readTable(s, name, &table); err != nil {
		return err
	}
	s.Groups, s.Forbidden = map[string]remoting.GroupConfig{}, table.ForbiddenTable
	for group, text := range table.SubscriptionGroupTable {
		config := remoting.NewGroupConfig(group)
		if err := json.Unmarshal(text, &config); err != nil {
			return fmt.Errorf("%s is damaged: group %.200q: %w", s.path(name), group, err)
		}
		s.Groups[group] = config
	}
	return nil
}

// readTable leaves a table empty if the broker never wrote it.
func readTable[T any](s *Store, name string, table *T) error {
	var damage error
	for _, path := range []string{s.path(name), s.path(name + backupSuffix)} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		var read T
		if err = json.Unmarshal(remoting.QuoteIntegerKeys(bytes.TrimPrefix(text, []byte("\uFEFF"))), &read); err == nil {
			if *table = read; damage != nil {
				s.Unread = append(s.Unread, fmt.Sprintf("the last changes to %s, which is damaged; its %s file stands in", name, backupSuffix))
			}
			return nil
		}
		damage = cmp.Or(damage, fmt.Errorf("%s is damaged, and no intact %s file is beside it: %w", path, backupSuffix, err))
	}
	return damage
}

func (s *Store) readWheel() error {
	data, err := s.readNumbers("config/timercheck", 3)
	s.Wheel = Wheel{FiredBelow: data[0], Enqueued: data[2]}
	return err
}

// readNumbers reads the int64s that start a file, and gives zeros for what is not there.
func (s *Store) readNumbers(name string, count int) ([]int64, error) {
	numbers := make([]int64, count)
	data, err := os.ReadFile(s.path(name))
	for i := range min(count, len(data)/8) {
		numbers[i] = int64(binary.BigEndian.Uint64(data[8*i:]))
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return numbers, err
}
