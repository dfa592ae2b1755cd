package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// ampleGarbage is enough between two collections to make their cost small.
const ampleGarbage = 64 << 20

// gcPercent lets a small heap grow fivefold between collections, and a large one by a third. A large heap
// is tables and buffers with few pointers, which are quick to collect and would be dear to hold twice.
func gcPercent(liveBytes uint64) int {
	return int(min(max(100*ampleGarbage/max(liveBytes, 1), 33), 400))
}

// limitHeadroom applies [gcPercent] after each collection, unless the user has set GOGC.
func limitHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(100)
	}
}

func adjustHeadroom(current int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	wanted := gcPercent(live[0].Value.Uint64())
	if wanted != current {
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new([32]byte), adjustHeadroom, wanted)
}
