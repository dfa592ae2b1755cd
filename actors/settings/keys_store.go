package settings

import (
	"time"

	"github.com/dustin/go-humanize"
)

func storeKeys() Section {
	return Section{"Store", []Key{
		{
			Name: "storePathRootDir", Default: "~/.apogee/store", Important: true, Commands: everyCommand,
			Doc:   "Directory that holds all data",
			Value: path(func(c *Config) *string { return &c.StorePathRootDir }),
		},
		{
			Name: "flushDiskType", Default: "SYNC_FLUSH", Important: true, Commands: withBroker,
			Doc:   "SYNC_FLUSH acknowledges a message once it is on disk; ASYNC_FLUSH does so before, and a power cut can lose it",
			Value: either(func(c *Config) *bool { return &c.SyncFlush }, "SYNC_FLUSH", "ASYNC_FLUSH"),
		},
		{
			Name: "flushIntervalCommitLog", Default: "500ms", Commands: withBroker,
			Doc:   "Time between syncs under ASYNC_FLUSH",
			Value: duration(func(c *Config) *time.Duration { return &c.FlushInterval }, time.Millisecond, time.Millisecond),
		},
		{
			Name: "mappedFileSizeCommitLog", Alias: "mapedFileSizeCommitLog", Default: "1GiB", Commands: withBroker,
			Doc:   "Size of a log segment. An entry that is larger gets a larger segment",
			Value: size(func(c *Config) *int64 { return &c.MappedFileSizeCommitLog }, 64*humanize.KiByte, 2*humanize.GiByte),
		},
		{
			Name: "fileReservedTime", Default: "72h", Important: true, Commands: withBroker,
			Doc:   "How long messages are kept, consumed or not",
			Value: duration(func(c *Config) *time.Duration { return &c.FileReservedTime }, time.Hour, 0),
		},
		{
			Name: "deleteWhen", Default: "04", Important: true, Commands: withBroker,
			Doc:   "Hours of the day in which expired segments are deleted",
			Value: hoursOfDay(func(c *Config) *[]int { return &c.DeleteWhen }),
		},
		{
			Name: "maxStoreSize", Default: "0", Commands: withBroker,
			Doc:   "Cap on the size of the log; 0 for none",
			Value: size(func(c *Config) *int64 { return &c.MaxStoreSize }, 0, humanize.PiByte),
		},
		{
			Name: "diskReserve", Default: "64MiB", Commands: withBroker,
			Doc:   "Space held in a file, so that consuming and expiry work on a full disk, whatever filled it",
			Value: size(func(c *Config) *int64 { return &c.DiskReserve }, 0, humanize.PiByte),
		},
		{
			Name: "cleanFileForciblyEnable", Default: "false", Important: true, Commands: withBroker,
			Doc:   "On a full disk, delete the oldest messages before they expire instead of refusing sends",
			Value: boolean(func(c *Config) *bool { return &c.CleanFileForciblyEnable }),
		},
	}}
}
